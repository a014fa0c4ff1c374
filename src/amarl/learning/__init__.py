"""Episode loops, and the learners that run in them."""
