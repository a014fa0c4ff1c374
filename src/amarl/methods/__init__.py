"""The published methods and `auto`, put together from the stages."""
