"""How results read to a person, shared by the command line and the app."""
