"""What to measure next. A plan reads results, and touches no process, clock or file."""
