"""Reads a sample of the user's data, in bounded memory and time."""
