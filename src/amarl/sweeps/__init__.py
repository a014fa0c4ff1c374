"""Many runs of one mission, on this machine or on a cluster, and what they add up to."""
