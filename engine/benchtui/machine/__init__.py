"""This machine: its readings, its software, and who else is using it."""
