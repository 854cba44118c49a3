"""A builder that calls a function of the tests inside a worker, and hands back its result."""

import importlib
import pickle
import sys
from pathlib import Path

from benchtui.spec.refusal import Refusal


def build(folder):
    sys.path.append(str(Path(__file__).parents[2]))
    module, name, args, kwargs = pickle.loads(Path(folder, "call").read_bytes())
    result = getattr(importlib.import_module(module), name)(*args, **kwargs)
    Path(folder, "result").write_bytes(pickle.dumps(result))
    raise Refusal("The probe is over.", "It has no model to time.")
