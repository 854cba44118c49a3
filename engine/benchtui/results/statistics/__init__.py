"""From samples to figures, verdicts and doubts. All of it is pure."""
