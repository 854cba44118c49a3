"""What to measure: presets, their axes and models, and the cases they expand to."""
