"""amarl for other learners, other environments and real robots."""
