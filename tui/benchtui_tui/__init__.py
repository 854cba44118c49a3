"""The terminal app. It shows and steers the engine, and measures nothing itself."""
