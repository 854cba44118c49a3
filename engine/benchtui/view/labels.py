"""Names cases by what tells them apart."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from benchtui.spec.axes import AXES, Config
from benchtui.spec.config import AxisTable, Role
from benchtui.spec.kinds import AUTO
from benchtui.spec.modes import MODES
from benchtui.view.text import axis_value

GROUP_NAMES = {
    "attention_projection": "attention: projections",
    "attention_scores": "attention: scores",
    "attention_context": "attention: context",
    "attention_softmax": "attention: softmax",
    "attention_other": "attention: other",
    "ffn_matmul": "feed-forward: matmul",
    "ffn_other": "feed-forward: other",
    "conv": "convolution",
    "recurrent": "recurrent layers",
    "fft": "Fourier transforms",
    "linear": "other linear layers",
    "embedding": "embeddings",
    "normalisation": "normalisation",
    "head": "head",
    "loss": "loss",
    "optimizer": "optimizer",
    "other": "the rest",
    "input": "waiting for input",
}


class Labels:
    """Splits the axes into those that vary between some cases and those that do not."""

    def __init__(self, configs: Sequence[AxisTable], *, planned: bool = False) -> None:
        self.varying: list[str] = []
        self.shared: dict[str, object] = {}
        self._is_random = any(map(has_surprising_weights, configs))
        given = defaultdict[str, list[Any]](list, {name: [] for name in AXES})
        for config in configs:
            for name, value in config.items():
                given[name].append(value)
        for name, values in given.items():
            if name in AXES and not planned:
                values = AXES[name].telling(values)
            if not values:
                continue
            if values.count(values[0]) < len(values) or _some_lack(name, values[0], configs):
                self.varying.append(name)
            else:
                self.shared[name] = values[0]

    def title(self, over: Sequence[AxisTable] = ()) -> str:
        """If it stands `over` only some of the cases, it has no axis that all those lack."""
        return ", ".join(
            phrase(name, value)
            for name, value in self.shared.items()
            if _is_news(name, value) or (self._is_random and name == "weights")
            if not over or any(name in config for config in over)
        )

    def name(self, config: AxisTable, without: str | None = None) -> str:
        axes = [
            axis
            for axis in self.varying
            if (axis in config or axis == "revision") and axis != without
        ]
        shown = axes if axes or without else ["model"]
        return ", ".join(phrase(axis, config.get(axis)) for axis in shown)


def has_surprising_weights(config: AxisTable) -> bool:
    """A hub's name suggests its trained weights."""
    return config.get("weights") == "random" and str(config.get("model")).startswith("hf:")


def heading(name: str) -> str:
    return AXES[name].heading if name in AXES else axis_value(name)


def phrase(name: str, value: object) -> str:
    """An axis's value in a sentence, such as "bf16" or "batch 8"."""
    axis = AXES.get(name)
    if value is None:
        return (axis and axis.phrase_without) or f"no {heading(name)}"
    shown = axis_value(value)
    if not (axis and axis.phrase):
        return f"{heading(name)} {shown}"
    return axis.phrase(shown) if callable(axis.phrase) else axis.phrase.format(shown)


def _some_lack(name: str, value: object, configs: Sequence[AxisTable]) -> bool:
    """Whether a title would lend the value to a case that differs by not having it."""
    if (axis := AXES.get(name)) is None:
        return False
    lacking = (config for config in configs if name not in config)
    if axis.implied is not None:
        return value != axis.implied and any(True for _ in lacking)
    if axis is Config.optimizer:  # a builder has its own
        return any(config.get("mode") == "train" for config in lacking)
    # A load has no execution, and is no reason for a column.
    is_exempt = axis is Config.execution
    return axis.has(Role.DEFINING) and any(not is_exempt or _runs_model(c) for c in lacking)


def _runs_model(config: AxisTable) -> bool:
    mode = MODES.get(config.get("mode", "inference"))
    return mode is None or mode.runs_model


def _is_news(name: str, value: object) -> bool:
    axis = AXES.get(name)
    return value != AUTO and (axis is None or value not in (axis.usual, axis.implied))
