"""Two saved sessions, side by side."""
