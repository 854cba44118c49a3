"""The TensorFlow runtime."""

import os

# Keras reads this once, when it is imported, and importing TensorFlow imports it. A keras.json
# that names torch or JAX would have another framework timed under TensorFlow's name.
os.environ["KERAS_BACKEND"] = "tensorflow"
