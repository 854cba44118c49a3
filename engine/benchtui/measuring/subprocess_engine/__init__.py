"""A run in a process of its own, for a program with an event loop."""
