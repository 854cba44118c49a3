"""What a model is fed, as far as that is the same on every runtime."""
