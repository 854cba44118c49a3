"""Works out what a saved session has left to do."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from benchtui.errors import InputError
from benchtui.limits import usable_cores
from benchtui.measuring.duplicates import Duplicates
from benchtui.preset.axes import AXES
from benchtui.preset.cases import Case
from benchtui.preset.pairs import Pair
from benchtui.preset.placement import (
    placed_cases,
    placed_obstacle,
    placed_pairs,
    with_auto_threads_as,
)
from benchtui.preset.schema import Preset
from benchtui.preset.secrets import reveal
from benchtui.preset.validation import without_unknown_settings
from benchtui.preset.values import AUTO
from benchtui.results.matching import compare_sessions
from benchtui.results.session import FAULTS, CaseResult, Environment, Session
from benchtui.results.sources import preset_of

_CLOCK_SLACK_S = 2.0


@dataclass(frozen=True)
class Earlier:
    """What a scheduler must know of the runs before this one."""

    results: dict[str, CaseResult]  # the cases with a number, which stays as it is
    pairs: list[Pair]  # the comparisons still to make
    planned_pairs: int  # those made too, since they all share one error rate
    # For a cluster, whose jobs may have got further than the session knows.
    compared: Collection[tuple[str, str]] = ()
    retry: bool = False


@dataclass(frozen=True)
class Remainder:
    preset: Preset
    cases: list[Case]  # with no result, or needed as the other side of a comparison
    earlier: Earlier
    merged: list[str]  # cases with no result that repeat one with a number
    ignored_keys: list[str]  # settings of a newer benchtui


def cases_to_run(session: Session, *, retry: bool) -> list[str]:
    """The ids of the cases with no result. `retry` adds those that went wrong."""
    statuses = ("pending", "cancelled", *(FAULTS if retry else ()))
    return [case.id for case in session.cases if case.status in statuses]


def find_remainder(session: Session, path: Path, *, retry: bool) -> Remainder:
    """`path` is the session's file. Raises `InputError` if the session cannot be resumed."""
    table, ignored_keys = without_unknown_settings(session.preset)
    preset = preset_of(msgspec.structs.replace(session, preset=table), path)
    # On a machine with other cores, `threads = "auto"` still means what it did at the start.
    if (cores := session.environment.cores) and cores != usable_cores() and not preset.slurm:
        preset = with_auto_threads_as(preset, cores)
    planned = {case.id: case for case in placed_cases(preset)}
    saved = {c.id: msgspec.structs.replace(c, config=reveal(c.config)) for c in session.cases}
    for case in saved.values():
        if case.id not in planned or not _could_become(planned[case.id], case):
            raise InputError(
                f"The preset in {path} no longer makes its case #{case.id}. Undo any change to "
                "the builder's signature, or run the preset afresh."
            )
    measured = {case.id: case for case in saved.values() if case.status == "ok"}
    unfinished = set(cases_to_run(session, retry=retry))
    twins = _twins(planned, saved, unfinished)
    merged = [case_id for case_id in saved if case_id in twins]
    unfinished.difference_update(merged)

    runnable = [case for case in planned.values() if not placed_obstacle(preset, case)]
    all_pairs = placed_pairs(preset, runnable)
    made = {(found.baseline, found.candidate) for found in session.comparisons}
    sides = dict.fromkeys(
        (twins.get(p.baseline.id, p.baseline.id), twins.get(p.candidate.id, p.candidate.id))
        for p in all_pairs
    )
    pairs = [
        Pair(planned[a], planned[b])
        for a, b in sides
        if a != b and (a, b) not in made and all(i in unfinished or i in measured for i in (a, b))
    ]
    needed = unfinished.union(*((pair.baseline.id, pair.candidate.id) for pair in pairs))
    cases = [case for case in planned.values() if case.id in needed]
    earlier = Earlier(measured, pairs, len(all_pairs), made, retry)
    return Remainder(preset, cases, earlier, merged, ignored_keys)


def changes_since(session: Session, now: Environment, cases: list[Case]) -> list[str]:
    """What could make the new numbers differ from the old, a phrase for each."""
    before = msgspec.structs.replace(session, cases=[])
    after = msgspec.structs.replace(before, environment=now)
    return [
        *(
            f"{found.name} was {found.baseline or 'absent'} and is {found.candidate or 'absent'}"
            for found in compare_sessions(before, after).differences
        ),
        *(f"{path.name} was edited" for path in _edited_builders(cases, session.started_at)),
    ]


def _edited_builders(cases: list[Case], started_at: str | None) -> Iterator[Path]:
    for file in dict.fromkeys(c.model.source["file"] for c in cases if "file" in c.model.source):
        try:
            age_s = datetime.fromisoformat(started_at or "").timestamp()
            is_newer = Path(file).stat().st_mtime > age_s + _CLOCK_SLACK_S
        except (OSError, ValueError):
            continue
        if is_newer:
            yield Path(file)


def _twins(
    planned: dict[str, Case], saved: dict[str, CaseResult], unfinished: set[str]
) -> dict[str, str]:
    """For each case that was merged, or now can be, the case that it repeats."""
    duplicates = Duplicates(c for c in planned.values() if c.id in unfinished or c.id not in saved)
    twins: dict[str, str] = {}
    for case in saved.values():
        if case.status != "pending" and case.id not in twins:
            for other in duplicates.of(planned[case.id].config, case.config):
                if other not in saved or case.status == "ok":
                    twins.setdefault(other, case.id)
    return twins


def _could_become(planned: Case, saved: CaseResult) -> bool:
    """A worker resolves `auto`, drops axes and options, and changes nothing else."""
    config = {axis: value for axis, value in saved.config.items() if axis in AXES}
    if saved.status == "pending":
        return config == planned.config
    return all(
        planned.config.get(axis, AUTO) in (AUTO, value)
        or (axis == "options" and value.items() <= planned.config[axis].items())
        for axis, value in config.items()
    )
