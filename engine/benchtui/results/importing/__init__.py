"""Reads the result files of other tools. Each has a module, which `reader.py` lists."""
