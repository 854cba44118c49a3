"""Orders as the engine would send them, for tests that look inside a worker."""

from pathlib import Path

from benchtui.preset.cases import expand
from benchtui.preset.problems import Problems
from benchtui.preset.validation import validate
from benchtui.spec.protocol import Build


def order_for(model, **axes):
    (case,) = expand(validate({"matrix": {"model": model, **axes}}, Path.cwd(), Problems()))
    return Build(case.config, case.model)
