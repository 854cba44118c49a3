"""Makes one report out of those that the ranks gave to the same order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, get_args

from benchtui.spec.protocol import Amount, Findings, RankFacts, Report, SeriesName, Timed
from benchtui.spec.records import AllocatorReading, Memory
from benchtui.spec.warnings import Warn


def merge(reports: Sequence[Any], nodes: Sequence[str | None]) -> Report:
    """A time is the slowest rank's, and a size the largest rank's."""
    first = reports[0]
    if isinstance(first, Timed):
        return Timed(
            _slowest(report.samples_s for report in reports),
            {
                name: _merged(name, reports)
                for name in first.series
                if all(name in r.series for r in reports)
            },
            _fullest([report.allocator for report in reports if report.allocator]),
            [report.samples_s for report in reports],
            min(report.thread_share for report in reports),
            min(report.process_share for report in reports),
            max(report.reset_s for report in reports),
        )
    merged: Report = replace(first, findings=_findings([r.findings for r in reports], nodes))
    return merged


def _findings(found: Sequence[Findings], nodes: Sequence[str | None]) -> Findings:
    build_s = max((each.setup.build_s for each in found if each.setup.build_s), default=None)
    warnings = {code: one for each in reversed(found) for code, one in each.warnings.items()}
    if len(names := dict.fromkeys(str(each.device_name) for each in found)) > 1:
        warnings[Warn.UNLIKE_RANKS.code] = Warn.UNLIKE_RANKS.notice(devices=", ".join(names))
    memory = Memory()
    for each in found:
        memory.raise_to(each.memory)
    return replace(
        found[0],
        setup=replace(found[0].setup, build_s=build_s),
        warnings=warnings,
        memory=memory,
        ranks=[
            RankFacts(
                node=node,
                pid=each.pid,
                device_name=each.device_name,
                device_uuid=each.device_uuid,
                memory=each.memory,
                code_hashes=each.code_hashes,
            )
            for each, node in zip(found, nodes, strict=True)
        ],
    )


def _merged(name: SeriesName, reports: Sequence[Timed]) -> list[float]:
    steps = zip(*(report.series[name] for report in reports), strict=False)
    return [fmean(step) if name in get_args(Amount) else max(step) for step in steps]


def _slowest(series: Iterable[list[float]]) -> list[float]:
    return [max(step) for step in zip(*series, strict=True)]


def _fullest(readings: list[AllocatorReading]) -> AllocatorReading | None:
    return max(readings, key=lambda reading: reading.allocated_bytes or 0, default=None)
