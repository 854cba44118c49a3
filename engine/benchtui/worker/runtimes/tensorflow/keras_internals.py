"""The private parts of Keras that have no public counterpart."""

from benchtui.worker.runtimes.internals import Attribute, Library, Private

_KERAS = Library("keras", tested="3.15")

# Only a Model lists its layers, and no layer tells its own variables from its children's.
ALL_LAYERS = Attribute(_KERAS, "_flatten_layers", "adjusting this model's layers")
OWN_LAYERS = Attribute(_KERAS, "_layers", "profiles")
OWN_TRAINABLE = Attribute(_KERAS, "_trainable_variables", "profiles")
OWN_NON_TRAINABLE = Attribute(_KERAS, "_non_trainable_variables", "profiles")

# An application looks its downloader up in this module, as the downloader does its progress bar.
_WEIGHTS = "the weights of Keras Applications"
FILE_TOOLS = Private(_KERAS, "keras.src.utils.file_utils", _WEIGHTS)
GET_FILE = Attribute(_KERAS, "get_file", _WEIGHTS)
PROGRESS_BAR = Attribute(_KERAS, "Progbar", _WEIGHTS)
