"""Each kind of model that TensorFlow can build."""
