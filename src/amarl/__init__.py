"""Assured multi-agent reinforcement learning."""
