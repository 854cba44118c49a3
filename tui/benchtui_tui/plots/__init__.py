"""Figures as pictures. These functions know nothing of widgets."""
