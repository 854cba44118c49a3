"""Each kind of model that torch can build."""
