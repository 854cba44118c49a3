"""What is said under a table, in every format."""

import re
from collections import defaultdict
from collections.abc import Sequence

from benchtui.results.session.case import CaseResult
from benchtui.spec.warnings import Notice, Warn
from benchtui.view.answers import answers_key
from benchtui.view.estimates import estimate_notes
from benchtui.view.gates import requirement_notes

_RESULTS = {
    warning.code
    for warning in (
        *(Warn.UNEVEN_STEPS, Warn.STALLS, Warn.SIZE_UNSEEN, Warn.INPUT_BOUND),
        *(Warn.DATA_TRUNCATED, Warn.DATA_UNEVENLY_SAMPLED),
        *(Warn.ANSWERS_CHANGED, Warn.PARTLY_QUANTIZED, Warn.FILE_AS_IT_IS, Warn.BORROWED_CODE),
        *(Warn.SATURATED, Warn.REQUESTS_FAILED, Warn.TOKENS_DIFFER),
    )
}


def warning_notes(cases: Sequence[CaseResult], most: int | None = None) -> dict[str, list[str]]:
    """Each warning with its cases' ids. A kind with more than `most` wordings is said once."""
    kinds: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for case in cases:
        for warning in case.warnings:
            kinds[warning.code][gist(warning)][case.id] = warning.message
    said = {}
    for wordings in kinds.values():
        groups = list(wordings.values())
        if most and len(groups) > most:
            groups = _merged(groups)
        for messages in groups:
            (first_id, first), *rest = messages.items()
            is_example = any(message != first for _, message in rest)
            ids = sorted(messages, key=lambda case_id: (len(case_id), case_id))
            said[f"{first} (Figures of #{first_id}.)" if is_example else first] = ids
    return said


def _merged(groups: list[dict[str, str]]) -> list[dict[str, str]]:
    """As few as keep every message. A case may have several of one kind."""
    merged: list[dict[str, str]] = []
    for group in groups:
        if apart := next((one for one in merged if one.keys().isdisjoint(group)), None):
            apart.update(group)
        else:
            merged.append(dict(group))
    return merged


def keys_of(cases: Sequence[CaseResult]) -> list[str]:
    """What explains a table's own marks and columns."""
    return [*answers_key(cases), *estimate_notes(cases), *requirement_notes(cases)]


def gist(warning: Notice) -> str:
    """Equal for warnings that need saying only once. Some hold a case's own results."""
    is_result = warning.code in _RESULTS
    return warning.message if is_result else re.sub(r"[\d.,]+", "", warning.message)


def id_ranges(ids: list[str]) -> str:
    runs: list[list[str]] = []
    for case_id in ids:
        if runs and runs[-1][-1].isdecimal() and case_id == str(int(runs[-1][-1]) + 1):
            runs[-1].append(case_id)
        else:
            runs.append([case_id])
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
