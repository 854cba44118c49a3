"""Checks, in processes of its own, that two compared cases give the same answer."""

import tempfile
from typing import Any

from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.evidence import Evidence
from benchtui.measuring.ranks import ONE_RANK
from benchtui.measuring.trial import Trial
from benchtui.results.session import Notice
from benchtui.worker.protocol import Check

# A relative error past this is more than rounding, for a deep model in that precision.
_EXPECTED_ERROR = {"fp32": 1e-3, "tf32": 1e-2, "fp16": 2e-2, "bf16": 1e-1}


def verify(context: RunContext, baseline: Evidence, candidate: Evidence) -> None:
    """Sets the candidate's output error. Whatever goes wrong here is only a warning."""
    # Dropout would make two training steps differ, so their forward pass is checked without it.
    changes: dict[str, Any] = {"mode": "inference"} if candidate.config["mode"] == "train" else {}
    changes |= ONE_RANK
    across = baseline.config["framework"] != candidate.config["framework"]
    if across and candidate.case.model.kind != "builder":
        changes["weights"] = "pretrained"
    try:
        with tempfile.TemporaryDirectory(prefix="benchtui-") as folder:
            _check(context, baseline, changes, Check(folder=folder, role="baseline"))
            error = _check(context, candidate, changes, Check(folder=folder, role="candidate"))
    except CaseEnded as ending:
        message = f"The outputs could not be compared: {ending.reason} {ending.hint}"
        candidate.notices.append(Notice("not_verified", message))
        return
    candidate.output_error = error
    precisions = (side.config["precision"].removeprefix("amp-") for side in (baseline, candidate))
    expected = max(_EXPECTED_ERROR[precision] for precision in precisions)
    if error is not None and error > expected:
        message = (
            f"The output differs from the baseline's by {error:.1e} (relative), and rounding "
            f"explains up to {expected:.0e}. The two may not be doing the same work."
        )
        candidate.notices.append(Notice("output_differs", message))


def _check(
    context: RunContext, side: Evidence, changes: dict[str, Any], check: Check
) -> float | None:
    # Evidence of its own, so that nothing here reaches the case's timing or memory.
    with Trial(context, Evidence(side.case), "verify") as trial:
        trial.build(changes, check)
        return trial.finish().output_error
