"""Gives two cases the same weights and inputs, and measures how far apart their outputs are."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from benchtui.spec.axes import Config
from benchtui.spec.refusal import Unsupported
from benchtui.worker.job import Job
from benchtui.worker.workload import Comparable

# Library models get the same values for these on every side, so one side may lack them.
_FIXED_INPUTS = ("attention_mask", "token_type_ids")
_SAME_SHAPES = "It needs two cases with the same architecture and input shape."


def check_output(job: Job, comparable: Comparable) -> None:
    assert job.order.check is not None
    folder = Path(job.order.check.folder)
    if job.order.check.role == "baseline":
        (folder / "framework").write_text(job.config.framework)
        _save(folder / "weights", comparable.weights())
        _save(folder / "inputs", comparable.inputs())
        np.save(folder / "output.npy", comparable.output())
        return
    if (folder / "framework").read_text() == job.config.framework:
        comparable.assign_weights(
            _matched(_load(folder / "weights"), comparable.weights(), "weights")
        )
    elif job.config.get(Config.weights) != "pretrained":
        raise Unsupported(
            "The frameworks cannot share weights.", "It needs a model with pretrained weights."
        )
    given, own = _load(folder / "inputs"), comparable.inputs()
    kept = {name: own.pop(name) for name in _FIXED_INPUTS if name in own and name not in given}
    comparable.assign_inputs({**kept, **_matched(given, own, "inputs")})
    job.findings.output_error = _relative_error(np.load(folder / "output.npy"), comparable.output())


def _matched(given: dict[str, Any], own: dict[str, Any], what: str) -> dict[str, Any]:
    """The baseline's arrays under our names: by name or, after a renaming, in order."""
    if own.keys() <= given.keys():
        matched = {name: given[name] for name in own}
    elif len(own) == len(given):
        matched = dict(zip(own, given.values(), strict=True))
    else:
        raise Unsupported(f"The two models have different {what}.", _SAME_SHAPES)
    for name, array in own.items():
        if array.shape != matched[name].shape:
            raise Unsupported(
                f"{name} is {matched[name].shape} in one and {array.shape} in the other.",
                _SAME_SHAPES,
            )
    return matched


def _relative_error(expected: Any, found: Any) -> float:
    if expected.shape != found.shape:
        raise Unsupported(f"The outputs are {expected.shape} and {found.shape}.", _SAME_SHAPES)
    expected, found = expected.astype(np.float64), found.astype(np.float64)
    # Masked logits are infinite on purpose, and agree if both sides have them.
    counted = np.isfinite(expected) | (expected != found)
    expected, found = expected[counted], found[counted]
    scale = np.linalg.norm(expected)
    if not (np.isfinite(scale) and scale > 0):
        raise Unsupported("The baseline's output is zero or not finite.", "Try pretrained weights.")
    # NaN is as wrong as an output can be, and JSON cannot hold it.
    return float(np.nan_to_num(np.linalg.norm(found - expected) / scale, nan=1e30, posinf=1e30))


def _save(folder: Path, arrays: dict[str, Any]) -> None:
    folder.mkdir()
    (folder / "names.json").write_text(json.dumps(list(arrays)))
    for index, array in enumerate(arrays.values()):
        np.save(folder / f"{index}.npy", array)


def _load(folder: Path) -> dict[str, Any]:
    names = json.loads((folder / "names.json").read_text())
    return {name: np.load(folder / f"{i}.npy", mmap_mode="c") for i, name in enumerate(names)}
