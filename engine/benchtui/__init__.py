"""Benchmarks deep-learning models on PyTorch and TensorFlow."""

__version__ = "0.1.0"
