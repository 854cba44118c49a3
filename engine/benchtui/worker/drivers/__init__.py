"""What runs a built model: the timing loop, and each mode's common part."""
