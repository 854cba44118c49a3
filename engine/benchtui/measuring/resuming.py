"""Brings a run's standing to where its saved session left off."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from benchtui.errors import InputError
from benchtui.measuring.plans.duplicates import Duplicates
from benchtui.measuring.plans.standing import Standing
from benchtui.opening import preset_of
from benchtui.preset.cases import Case
from benchtui.preset.pairs import Pair
from benchtui.preset.secrets import reveal
from benchtui.preset.validation import without_unknown_settings
from benchtui.results.comparison.matching import compare_sessions
from benchtui.results.session.case import FAULTS, CaseResult
from benchtui.results.session.environment import Environment
from benchtui.results.session.model import Session
from benchtui.spec.axes import AXES
from benchtui.spec.identity import could_become, identity


@dataclass(frozen=True)
class Resumption:
    standing: Standing
    merged: list[str]  # cases with no result that repeat one with a number
    ignored_keys: list[str]  # settings of a newer benchtui


def replay(session: Session, path: Path, *, retry: bool) -> Resumption:
    """`path` is the session's file. Raises `InputError` if the session cannot be resumed."""
    table, ignored_keys = without_unknown_settings(session.preset)
    preset = preset_of(msgspec.structs.replace(session, preset=table), path)
    # On a machine with other cores, `threads = "auto"` still means what it did at the start.
    standing = Standing.at_start(replace(preset, cores=session.environment.cores))
    saved = {c.id: msgspec.structs.replace(c, config=reveal(c.config)) for c in session.cases}
    for case in saved.values():
        if not _has_place(standing, case):
            raise InputError(
                f"The preset in {path} no longer makes its case #{case.id}. Undo any change to "
                "the builder's signature, or run the preset afresh."
            )
    unfinished = set(cases_to_run(session, retry=retry))
    standing.twins = _twins(standing.cases, saved, unfinished)
    standing.tuning = session.tuning
    standing.compared = {Pair(one.baseline, one.candidate): one for one in session.comparisons}
    for case_id in standing.cases:
        if case_id in saved and saved[case_id].status == "ok":
            standing.keep(saved[case_id])
        elif case_id not in unfinished:
            standing.given_up.add(case_id)
    return Resumption(standing, [i for i in saved if i in standing.twins], ignored_keys)


def cases_to_run(session: Session, *, retry: bool) -> list[str]:
    """The ids of the cases with no result. `retry` adds those that went wrong."""
    if session.tuning and session.tuning.outcome != "racing":
        return []  # a search that has its answer takes no more candidates
    statuses = ("pending", "cancelled", *(FAULTS if retry else ()))
    return [case.id for case in session.cases if case.status in statuses]


def changes_since(session: Session, now: Environment) -> list[str]:
    """What in the environment could make the new numbers differ from the old, a phrase for each."""
    before = msgspec.structs.replace(session, cases=[])
    after = msgspec.structs.replace(before, environment=now)
    return [
        f"{found.name} was {found.baseline or 'absent'} and is {found.candidate or 'absent'}"
        for found in compare_sessions(before, after).differences
    ]


def _has_place(standing: Standing, saved: CaseResult) -> bool:
    """Whether the preset still makes this case."""
    known = {axis: value for axis, value in saved.config.items() if axis in AXES}
    if (planned := standing.cases.get(saved.id)) is None:
        return False
    if saved.status == "pending":
        return identity(known) == identity(planned.config.table)
    return could_become(planned.config.table, known)


def _twins(
    planned: dict[str, Case], saved: dict[str, CaseResult], unfinished: set[str]
) -> dict[str, str]:
    """For each case that was merged, or now can be, the case that it repeats."""
    duplicates = Duplicates(c for c in planned.values() if c.id in unfinished or c.id not in saved)
    twins: dict[str, str] = {}
    for case in saved.values():
        if case.status != "pending" and case.id not in twins:
            for other in duplicates.of(planned[case.id].config.table, case.config):
                if other not in saved or case.status == "ok":
                    twins.setdefault(other, case.id)
    return twins
