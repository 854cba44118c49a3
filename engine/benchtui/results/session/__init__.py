"""The saved record of a run, and its files."""
