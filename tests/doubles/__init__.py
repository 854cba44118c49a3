"""Stand-ins for absent hardware and for scripted times."""
