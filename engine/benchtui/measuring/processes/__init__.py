"""Workers as real processes: starting, watching and ending them."""
