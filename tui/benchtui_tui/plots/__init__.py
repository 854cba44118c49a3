"""Plots, as lines of text. These functions know nothing of widgets."""
