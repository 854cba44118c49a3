"""One folder for each runtime of `spec/runtimes.py`."""
