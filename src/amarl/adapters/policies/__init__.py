"""Certifies policies that amarl did not make."""
