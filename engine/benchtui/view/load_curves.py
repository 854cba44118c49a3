"""Latency against the rate of requests, for the plots of the app and of the HTML report."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from benchtui.results.session.case import CaseResult
from benchtui.spec.identity import identity
from benchtui.view.labels import Labels

_OF_THE_LOAD = ("rate", "concurrency")
_MEASURED = ("p50", "p99")


@dataclass(frozen=True)
class Curve:
    name: str
    case_ids: list[str]
    lines: dict[str, list[tuple[float, float]]]  # rates and seconds: p50, p99 and any limit

    @staticmethod
    def is_measured(line: str) -> bool:
        return line in _MEASURED


def load_curves(cases: Sequence[CaseResult]) -> list[Curve]:
    """One for each set of cases that differ only in their load, and have two steady rates."""
    groups: dict[str, list[CaseResult]] = defaultdict(list)
    for case in cases:
        if case.serving:
            groups[identity(case.config, _OF_THE_LOAD)].append(case)
    others = [
        {k: v for k, v in one[0].config.items() if k not in _OF_THE_LOAD} for one in groups.values()
    ]
    labels = Labels(others)
    curves = (
        Curve(
            labels.name(config) if labels.varying else "",
            [case.id for case in group],
            _lines(group),
        )
        for config, group in zip(others, groups.values(), strict=True)
    )
    return [curve for curve in curves if len(curve.lines.get("p50", ())) > 1]


def _lines(cases: Sequence[CaseResult]) -> dict[str, list[tuple[float, float]]]:
    points: dict[float, tuple[float | None, float | None]] = {}
    for case in cases:
        assert case.serving is not None
        points = {one.rate_per_s: (one.median_s, one.p99_s) for one in case.serving.probes} | points
        if case.latency:
            points[case.serving.achieved_per_s] = case.latency.median_s, case.latency.p99_s
    lines = {
        name: [(rate, time_s) for rate in sorted(points) if (time_s := points[rate][place])]
        for place, name in enumerate(_MEASURED)
    }
    for limit in (one for one in cases[0].requirements if one.name in ("median", "p99")):
        ends = lines["p50"][:1] + lines["p50"][-1:]
        lines[f"{limit.name} limit"] = [(rate, limit.limit) for rate, _ in ends]
    return {name: line for name, line in lines.items() if line}
