"""Gives two cases the same weights and inputs, and measures how far apart their outputs are."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from benchtui.spec.axes import Config
from benchtui.spec.refusal import Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.drivers.masked_values import widened, without_masked
from benchtui.worker.job import Job
from benchtui.worker.workload import Comparable

# Library models get the same values for these on every side, so one side may lack them.
_FIXED_INPUTS = ("attention_mask", "token_type_ids")
_RELATED_COSINE = 0.5  # of a matrix and its quantised or pruned copy. Chance gives about 0
_RELATED_ERROR = 0.1  # of an output. Unrelated weights give about 1.4
_NEARLY_ZERO = 1e-3
_SAME_SHAPES = "It needs two cases with the same architecture and input shape."


def check_output(job: Job, comparable: Comparable) -> None:
    assert job.order.check is not None
    folder = Path(job.order.check.folder)
    if job.order.check.role == "baseline":
        (folder / "framework").write_text(job.config.framework)
        (folder / "form").write_text(comparable.weight_form())
        _save(folder / "weights", comparable.weights())
        _save(folder / "inputs", comparable.inputs())
        _save(folder / "outputs", comparable.outputs())
        return
    forms = {(folder / "form").read_text(), comparable.weight_form()}
    job.findings.is_quantised = "quantised" in forms
    if (folder / "framework").read_text() != job.config.framework:
        if job.config.get(Config.weights) != "pretrained":
            raise Unsupported(
                "The frameworks cannot share weights.", "It needs a model with pretrained weights."
            )
        job.findings.output_error = _error_as_it_is(folder, comparable, only_first=True)
    elif forms == {"plain"}:
        job.findings.output_error = _least_error(job, folder, comparable)
    else:
        _check_related(_load(folder / "weights"), comparable.weights())
        job.findings.output_error = _error_as_it_is(folder, comparable)


def _least_error(job: Job, folder: Path, comparable: Comparable) -> float:
    """With its own weights, or the baseline's. Copying would undo a scale that was folded in."""
    own_error = _error_as_it_is(folder, comparable)
    if own_error == 0:
        return own_error
    try:
        weights = _matched(_load(folder / "weights"), comparable.weights(), "weights")
    except Unsupported:
        if own_error < _RELATED_ERROR:
            return own_error
        raise
    comparable.assign_weights(weights)
    error = min(own_error, _error_as_it_is(folder, comparable))
    if job.order.checkout and error < _NEARLY_ZERO < own_error:
        job.warn(Warn.OWN_WEIGHTS_DIFFER)
    return error


def _error_as_it_is(folder: Path, comparable: Comparable, *, only_first: bool = False) -> float:
    """On the baseline's inputs: the largest over the outputs."""
    given, own = _load(folder / "inputs"), comparable.inputs()
    kept = {name: own.pop(name) for name in _FIXED_INPUTS if name in own and name not in given}
    comparable.assign_inputs({**kept, **_matched(given, own, "inputs")})
    expected, found = _load(folder / "outputs"), comparable.outputs()
    if not (expected and found):
        raise Unsupported("The model returns no tensor.", "Return its result.")
    if expected.keys() == found.keys():
        found = {name: found[name] for name in expected}
    pairs = list(zip(expected.values(), found.values(), strict=False))
    if only_first or len(expected) != len(found):
        del pairs[1:]
    # An index, such as that of the top class, can jump on a rounding.
    pairs = [pair for pair in pairs if pair[0].dtype.kind in "fc"] or pairs[:1]
    if errors := [error for pair in pairs if (error := _relative_error(*pair)) is not None]:
        return max(errors)
    raise Unsupported("The baseline's output is zero or not finite.", "Try pretrained weights.")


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
    first, second = widened(first), widened(second)
    scale = np.linalg.norm(first) * np.linalg.norm(second)
    return float(np.vdot(first, second).real / scale) if scale else 0.0


def _relative_error(expected: Any, found: Any) -> float | None:
    if expected.shape != found.shape:
        raise Unsupported(f"The outputs are {expected.shape} and {found.shape}.", _SAME_SHAPES)
    expected, found = without_masked(expected, found)
    scale = np.linalg.norm(expected)
    if scale == 0 and not np.allclose(found, 0, atol=_NEARLY_ZERO):
        return 1.0
    if not (np.isfinite(scale) and scale > 0):
        return None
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
