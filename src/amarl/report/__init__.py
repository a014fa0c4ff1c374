"""What people read of a run: sentences, tables, and one HTML page that needs nothing else."""
