"""Judges a policy by the model that it induces, with Storm, from each requirement's own text."""
