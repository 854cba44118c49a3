"""Checks, in processes of its own, that two compared cases give the same answer."""

import tempfile
from typing import Any

from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.scenarios.steps.measurements import Measurements, Verification
from benchtui.measuring.scenarios.steps.trial import ONE_RANK, Trial
from benchtui.results.session.case import FAULTS
from benchtui.spec.axes import PrecisionName
from benchtui.spec.modes import MODES
from benchtui.spec.protocol import Check, Findings
from benchtui.spec.warnings import Warn

# A relative error past this is more than rounding, for a deep model in that precision.
_EXPECTED_ERROR: dict[PrecisionName, float] = {
    "fp32": 1e-3,
    "tf32": 1e-2,
    "fp16": 2e-2,
    "bf16": 1e-1,
    "amp-fp16": 2e-2,
    "amp-bf16": 1e-1,
}
_QUANTISED_ERROR = _EXPECTED_ERROR["bf16"]  # which has 8 significant bits too


def verify(context: RunContext, baseline: Measurements, candidate: Measurements) -> Verification:
    """Raises only if it is cancelled. Whatever else goes wrong leaves the times as they are."""
    changes: dict[str, Any] = dict(ONE_RANK)
    across = baseline.config.framework != candidate.config.framework
    if across and candidate.case.model.kind != "builder":
        changes["weights"] = "pretrained"
    try:
        with tempfile.TemporaryDirectory(prefix="benchtui-") as folder:
            _check(context, baseline, changes, Check(folder, "baseline"))
            found = _check(context, candidate, changes, Check(folder, "candidate"))
    except CaseEnded as ending:
        if ending.status == "cancelled":
            raise
        notice = Warn.NOT_VERIFIED.notice(reason=ending.reason, hint=ending.hint)
        return Verification(notices=(notice,), has_failed=ending.status in FAULTS)
    error = found.output_error
    expected = max(_EXPECTED_ERROR[side.config.precision] for side in (baseline, candidate))
    if found.is_quantised:
        expected = max(expected, _QUANTISED_ERROR)
    if error is None or error <= expected:
        return Verification(error)
    notice = Warn.OUTPUT_DIFFERS.notice(error=error, expected=expected)
    return Verification(error, (notice,), differs=True)


def _check(
    context: RunContext, side: Measurements, changes: dict[str, Any], check: Check
) -> Findings:
    mode = MODES[side.config.mode].checked_as or side.config.mode
    with Trial(context, side, "verify") as trial:
        trial.build({**changes, "mode": mode}, check)
        return trial.finish()
