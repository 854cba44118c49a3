"""Measures work whose answers are known, by the same engine as any case."""
