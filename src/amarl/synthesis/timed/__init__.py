"""Stages 1 and 2 of Riley et al. 2021, for a task in a timed world: abstract it, and synthesise on the abstraction."""
