"""Names cases by what tells them apart."""

from collections.abc import Sequence

from benchtui.preset.axes import AXES, Config
from benchtui.preset.values import AUTO
from benchtui.view.text import axis_value

_HEADINGS = {
    "batch_size": "batch",
    "sequence_length": "length",
    "image_size": "image",
    "new_tokens": "new",
    "max_cache_length": "cache len",
    "cache_segment": "cached",
}
# Their values speak for themselves.
_BARE = ("model", "framework", "device", "mode", "execution", "precision", "task", "options")
# Only an imported case can lack these, and a title must not lend it another case's.
_UNIVERSAL = ("framework", "device", "mode", "precision")
# Worth a place in a title only when they are not the usual.
_USUAL = {"weights": "random", "head": AUTO, "workers": 1, "cache_segment": 0}


class Labels:
    """Splits the axes into those that vary between some cases and those that do not."""

    def __init__(self, configs: Sequence[Config], *, planned: bool = False) -> None:
        self.varying: list[str] = []
        self.shared: dict[str, object] = {}
        for axis in dict.fromkeys([*AXES, *(axis for config in configs for axis in config)]):
            values = [config[axis] for config in configs if axis in config]
            # A case that did not run has not resolved its `auto`, which is no difference.
            settled = [value for value in values if value != AUTO] or values
            if planned or axis == "head":
                settled = values
            is_optional = axis in _UNIVERSAL or (axis in AXES and AXES[axis].absent is not None)
            # A load has no execution, and is no reason for a column.
            if axis == "execution":
                is_optional = any(axis not in c and c.get("mode") != "load" for c in configs)
            if any(value != settled[0] for value in settled) or (
                is_optional and 0 < len(values) < len(configs)
            ):
                self.varying.append(axis)
            elif settled:
                self.shared[axis] = settled[0]

    def title(self) -> str:
        return ", ".join(
            phrase(axis, value)
            for axis, value in self.shared.items()
            if value not in (_USUAL.get(axis), AUTO)
        )

    def name(self, config: Config, without: str | None = None) -> str:
        axes = [axis for axis in self.varying if axis in config and axis != without]
        shown = axes if axes or without else ["model"]
        return ", ".join(phrase(axis, config.get(axis)) for axis in shown)


def heading(axis: str) -> str:
    return _HEADINGS.get(axis, axis_value(axis))


def phrase(axis: str, value: object) -> str:
    """Such as "bf16" or "batch 8"."""
    if value is None:
        return "this python" if axis == "python" else f"no {heading(axis)}"
    if axis == "threads":
        return f"{value} thread{'' if value == 1 else 's'}"
    if axis == "new_tokens":
        return f"{value} new tokens"
    if axis == "cache_segment":
        return f"segment {value} cached" if value else "no segment cached"
    return axis_value(value) if axis in _BARE else f"{heading(axis)} {axis_value(value)}"
