"""Sparse Markov decision processes, and the algorithms on them that know nothing of robots."""
