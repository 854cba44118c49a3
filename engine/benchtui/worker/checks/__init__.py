"""Confirms, off the clock, that a builder's model does what its case says.

A library's models are built and fed by our own code, and are not checked.
"""
