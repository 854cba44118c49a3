"""What a case is, and what can be said of one. The engine and its workers share it.

A worker may run under an interpreter that has no benchtui, so this keeps to Python 3.10 and the
standard library.
"""
