"""Measures amarl's speed and results. `python -m benchmarks [GROUP ...]` prints a table for each group."""
