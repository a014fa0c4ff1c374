"""Drives a run's robots over ROS: one executor, and a thin transport for each version of ROS."""
