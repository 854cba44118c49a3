"""How near a model's answers are to its original's, input by input and without the padding."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchtui.spec.axes import Config
from benchtui.spec.conversion import FEWEST_INPUTS, Output
from benchtui.spec.refusal import Refusal, Unsupported
from benchtui.worker.conversion.samples import Samples
from benchtui.worker.conversion.subject import Arrays, Subject
from benchtui.worker.drivers.masked_values import without_masked
from benchtui.worker.job import Job

_NOT_A_NUMBER = 1e30  # as an error, which JSON can hold
_NO_CHOICE = -1


def check_answers(job: Job, subject: Subject, samples: Samples) -> Output:
    tally = _Tally(job)
    was_calibrated = job.config.quantization == "int8-static"
    for inputs, expected in samples.for_check(was_calibrated=was_calibrated):
        tally.add(inputs, expected, subject.answers(inputs, expected))
    errors = [(tally.missed[name] / size) ** 0.5 for name, size in tally.scales().items() if size]
    if any(map(math.isinf, tally.missed.values())):  # also of an output that is all masked
        errors.append(_NOT_A_NUMBER)
    agreements = [tally.agreed[name] / count for name, count in tally.choices.items() if count]
    if not errors and not agreements:
        raise Unsupported(
            "The original's output is zero or not finite, so no answer can be checked.",
            "Try pretrained weights, or other inputs.",
        )
    return Output(
        error=min(max(errors), _NOT_A_NUMBER) if errors else None,
        cosine_min=min(tally.cosines, default=None),
        agreement=min(agreements, default=None),
        gives_choices=tally.gives_choices,
        inputs=tally.inputs,
        basis=samples.basis,
        has_random_weights=samples.has_random_weights,
        reuses_calibration=was_calibrated and not any(one.calibrates for one in samples.batches),
    )


class _Tally:
    def __init__(self, job: Job) -> None:
        self.inputs, self.gives_choices = 0, False
        self.choices: Counter[str] = Counter()  # by output
        self.agreed: Counter[str] = Counter()
        self._scalars: dict[str, list[float]] = defaultdict(list)
        self.cosines: list[float] = []
        # Sums of squares, by output:
        self.sizes: dict[str, float] = defaultdict(float)
        self.missed: dict[str, float] = defaultdict(float)
        self._job = job

    def add(self, inputs: Arrays, expected: Arrays, found: Arrays) -> None:
        if not expected:
            raise Unsupported("The model returns no tensor.", "Return its result.")
        if len(found) != len(expected):
            raise _unlike(f"{len(found)} outputs", len(expected))
        # After a decoder, the mask is the encoder's, and a generation has no padding.
        is_own = "decoder_input_ids" not in inputs and self._job.config.mode != "generate"
        mask = inputs.get("attention_mask") if is_own else None
        rows = next((len(array) for array in inputs.values() if array.ndim), 1)
        counts = []
        for place, (name, ours) in enumerate(zip(expected, found.values(), strict=True)):
            pairs = list(_by_input(expected[name], ours, rows, mask))
            counts.append(len(pairs))
            for theirs, own in pairs:
                if theirs.dtype.kind in "fc":
                    self._add_values(name, theirs, own)
                    if self._are_scores(name, place, theirs):
                        theirs, own = _top_choices(theirs), _top_choices(own)
                        is_made = theirs != _NO_CHOICE
                        self._add_choices(name, theirs[is_made], own[is_made])
                else:
                    self.gives_choices = True
                    self._add_choices(name, theirs, own)
        self.inputs += max(counts)

    def scales(self) -> dict[str, float]:
        """A single number for each input has no cosine, and a constant would be near its mean."""
        if self._job.config.quantization == "none":
            return self.sizes
        many = {n: np.array(v) for n, v in self._scalars.items() if len(v) >= FEWEST_INPUTS}
        return self.sizes | {n: float(v.var() * len(v)) for n, v in many.items() if v.var()}

    def _are_scores(self, name: str, place: int, one: Any) -> bool:
        """Of classes or tokens. The largest value of an embedding means nothing."""
        if not one.ndim or one.shape[-1] < 2:
            return False
        if name.endswith(("logits", "probabilities")):
            return True
        is_bare = self._job.config.get(Config.head) == "none"
        return place == 0 and name == "output" and one.ndim == 1 and not is_bare

    def _add_choices(self, name: str, theirs: Any, own: Any) -> None:
        self.choices[name] += int(np.size(theirs))
        self.agreed[name] += int(np.sum(theirs == own))

    def _add_values(self, name: str, theirs: Any, own: Any) -> None:
        counted = ~np.isnan(theirs)
        theirs, own = without_masked(theirs[counted], own[counted])
        size, own_size = np.linalg.norm(theirs), np.linalg.norm(own)
        self.sizes[name] += float(size**2)
        missed = float(np.linalg.norm(own - theirs) ** 2)
        self.missed[name] += missed if np.isfinite(missed) else np.inf
        if theirs.size == 1:
            self._scalars[name].append(float(theirs.real.item()))
        if theirs.size > 1 and size:
            is_sound = own_size and np.isfinite(own_size)
            cosine = np.vdot(theirs, own).real / (size * own_size) if is_sound else 0.0
            self.cosines.append(min(1.0, float(cosine)))


def _top_choices(scores: Any) -> Any:
    """`argmax` alone would choose the first NaN, and so two broken answers would agree."""
    axis = 0 if scores.ndim == 3 else -1  # a class for each pixel
    return np.where(np.isnan(scores).any(axis), _NO_CHOICE, scores.argmax(axis))


def _by_input(expected: Any, found: Any, rows: int, mask: Any) -> Iterator[tuple[Any, Any]]:
    """Only the first rows of a large answer were kept."""
    is_by_row = found.shape[:1] == (rows,) and expected.ndim
    if expected.shape != (found[: len(expected)] if is_by_row else found).shape:
        raise _unlike(f"the shape {found.shape}", expected.shape)
    if not is_by_row:
        yield np.atleast_1d(expected), np.atleast_1d(found)
        return
    for row in range(len(expected)):
        theirs, own = np.atleast_1d(expected[row], found[row])
        if mask is not None and found.shape[:2] == mask.shape and found.ndim > 1:
            theirs, own = theirs[mask[row] != 0], own[mask[row] != 0]
        yield theirs, own


def _unlike(own: str, theirs: object) -> Refusal:
    return Refusal(
        f"Its answer has {own}, and the original's has {theirs}.",
        "The model may choose its shapes from its data, which an export fixes.",
    )
