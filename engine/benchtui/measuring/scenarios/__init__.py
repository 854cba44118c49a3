"""How to measure it. A scenario drives workers within a budget."""
