"""Spreads a run over Slurm jobs, which report back through the shared file system."""
