"""Makes one report out of those that the ranks gave to the same order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ..protocol import Findings, RankFacts, Report, Timed


def merge(reports: Sequence[Any], nodes: Sequence[str | None]) -> Report:
    """A time is the slowest rank's, and a size the largest rank's."""
    first = reports[0]
    if isinstance(first, Timed):
        return Timed(
            _slowest(report.samples_s for report in reports),
            {name: _slowest(report.series[name] for report in reports) for name in first.series},
            _largest(report.allocator for report in reports),
            [report.samples_s for report in reports],
        )
    merged: Report = replace(first, findings=_findings([r.findings for r in reports], nodes))
    return merged


def _findings(found: Sequence[Findings], nodes: Sequence[str | None]) -> Findings:
    setup = dict(found[0].setup)
    if "build_s" in setup:
        setup["build_s"] = max(each.setup["build_s"] for each in found)
    warnings = {code: text for each in reversed(found) for code, text in each.warnings.items()}
    if len(names := dict.fromkeys(str(each.device_name) for each in found)) > 1:
        warnings["unlike_ranks"] = (
            f"The ranks ran on unlike devices: {', '.join(names)}. The slowest sets the time. "
            "Keep them alike with CUDA_VISIBLE_DEVICES or slurm.constraint."
        )
    return replace(
        found[0],
        setup=setup,
        warnings=warnings,
        memory=_largest(each.memory for each in found),
        parallel={name: fact for name, fact in found[0].parallel.items() if name != "pid"},
        ranks=[
            RankFacts(
                node=node,
                pid=each.parallel["pid"],
                device_name=each.device_name,
                device_uuid=each.device_uuid,
                memory=each.memory,
            )
            for each, node in zip(found, nodes, strict=True)
        ],
    )


def _slowest(series: Iterable[list[float]]) -> list[float]:
    return [max(step) for step in zip(*series, strict=True)]


def _largest(tables: Iterable[dict[str, int]]) -> dict[str, int]:
    largest: dict[str, int] = {}
    for table in tables:
        for name, size in table.items():
            largest[name] = max(size, largest.get(name, 0))
    return largest
