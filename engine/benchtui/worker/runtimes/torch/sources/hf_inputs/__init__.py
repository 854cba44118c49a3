"""The inputs of a transformers model, from what it, its config and its processor declare."""
