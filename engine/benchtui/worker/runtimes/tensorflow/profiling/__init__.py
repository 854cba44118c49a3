"""Profiling on TensorFlow."""
