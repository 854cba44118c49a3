"""Times a model's steps, one after another."""
