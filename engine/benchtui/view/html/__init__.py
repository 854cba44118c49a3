"""One HTML file that works offline, for a session or for a comparison of two."""
