"""A whole run, from a mission to a run folder."""
