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
_RELATED_COSINE = 0.5  # of a matrix and its quantised or pruned copy. Chance gives about 0
_SAME_SHAPES = "It needs two cases with the same architecture and input shape."


def check_output(job: Job, comparable: Comparable) -> None:
    assert job.order.check is not None
    folder = Path(job.order.check.folder)
    if job.order.check.role == "baseline":
        (folder / "framework").write_text(job.config.framework)
        (folder / "form").write_text(comparable.weight_form())
        _save(folder / "weights", comparable.weights())
        _save(folder / "inputs", comparable.inputs())
        np.save(folder / "output.npy", comparable.output())
        return
    forms = {(folder / "form").read_text(), comparable.weight_form()}
    job.findings.is_quantised = "quantised" in forms
    if (folder / "framework").read_text() == job.config.framework:
        given, own = _load(folder / "weights"), comparable.weights()
        if forms == {"plain"}:
            comparable.assign_weights(_matched(given, own, "weights"))
        else:
            _check_related(given, own)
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


def _check_related(given: dict[str, Any], own: dict[str, Any]) -> None:
    """Each side keeps its own weights, which one seed or checkpoint must have given to both."""
    # Their names differ with their form, so the first matrix of each shape stands for the rest.
    theirs, ours = _first_matrices(given), _first_matrices(own)
    cosines = [_cosine(theirs[shape], ours[shape]) for shape in theirs.keys() & ours.keys()]
    if cosines and max(cosines) < _RELATED_COSINE:
        raise Unsupported(
            "The two models have unrelated weights, and quantised or sparse ones cannot be copied.",
            "Make both from the same seed or checkpoint.",
        )


def _first_matrices(arrays: dict[str, Any]) -> dict[tuple[int, ...], Any]:
    return {a.shape: a for a in reversed(arrays.values()) if a.ndim > 1 and min(a.shape) > 1}


def _cosine(first: Any, second: Any) -> float:
    first, second = _widened(first), _widened(second)
    scale = np.linalg.norm(first) * np.linalg.norm(second)
    return float(np.vdot(first, second).real / scale) if scale else 0.0


def _widened(array: Any) -> Any:
    return array.astype(np.complex128 if np.iscomplexobj(array) else np.float64)


def _relative_error(expected: Any, found: Any) -> float:
    if expected.shape != found.shape:
        raise Unsupported(f"The outputs are {expected.shape} and {found.shape}.", _SAME_SHAPES)
    expected, found = _widened(expected), _widened(found)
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
