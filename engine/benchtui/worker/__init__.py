"""The process that builds and times a model, and the only place that imports a framework.

It may run under an interpreter that has no benchtui, so it uses Python 3.10 syntax, and nothing
but `spec`, `system`, the standard library and the libraries under test.
"""
