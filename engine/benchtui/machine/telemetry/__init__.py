"""Readings of the machine, taken from outside the worker."""
