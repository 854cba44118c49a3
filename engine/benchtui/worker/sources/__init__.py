"""Where models come from, as far as that is the same on every runtime."""
