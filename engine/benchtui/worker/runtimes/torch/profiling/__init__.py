"""Profiling on PyTorch."""
