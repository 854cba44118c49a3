"""When two cases are the same, whichever release planned or saved them."""

import json
from collections.abc import Collection
from typing import Any

from benchtui.spec.axes import AXES
from benchtui.spec.config import AxisTable
from benchtui.spec.kinds import AUTO

_IMPLIED = {name: axis.implied for name, axis in AXES.items() if axis.implied is not None}


def essentials(config: AxisTable) -> dict[str, Any]:
    """Without the values that a case has anyway, so that a new axis changes no old case."""
    return {k: v for k, v in config.items() if k not in _IMPLIED or v != _IMPLIED[k]}


def identity(config: AxisTable, without: Collection[str] = ()) -> str:
    """Equal for equal cases, leaving out some axes."""
    kept = {axis: value for axis, value in essentials(config).items() if axis not in without}
    return json.dumps(kept, sort_keys=True)


def value_of(config: AxisTable, axis: str) -> Any:
    """None if the case has no value for it, and none is implied."""
    return config.get(axis, _IMPLIED.get(axis))


def could_become(asked: AxisTable, ran: AxisTable) -> bool:
    """A worker resolves `auto`, drops axes and options, and makes room for a model's media."""
    return all(
        asked.get(axis, _IMPLIED.get(axis, AUTO)) in (AUTO, value)
        or (axis == "options" and value.items() <= asked.get(axis, {}).items())
        or (axis == "sequence_length" and "inputs" in ran)
        for axis, value in ran.items()
        if axis in AXES
    )
