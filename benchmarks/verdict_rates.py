"""How often is identical code called different, and how often is more work found?"""

import argparse
import time
from collections import Counter
from statistics import median
from typing import Any

from harness import Scorecard, latency_of, run

from benchtui.measuring.processes.local_machine import LocalMachine
from benchtui.results.comparison.matching import compare_sessions
from benchtui.results.session.model import Comparison

RUNS = 40
STEADY = "builders/torch_stack.py:build", {"layers": 33, "rows": 48, "width": 384}
PERIODIC = "builders/uneven.py:with_slow_steps", {"every": 15, "times": 20, "in_order": True}
WITH_TAIL = "builders/uneven.py:with_slow_steps", {"every": 20, "times": 3, "in_order": False}
PREFETCHING = "builders/uneven.py:prefetching", {"load_ms": 20}
COPY = {"copy": 1}
# The baseline, and what the candidate changes.
PAIRED = {
    "steady": (STEADY, COPY),
    "periodic": (PERIODIC, COPY),
    "prefetching": (PREFETCHING, COPY),
    "more-work": (STEADY, {"layers": 34}),
    "doubled-tail": (WITH_TAIL, {"times": 6}),
}


def paired(machine: LocalMachine, model: str, options: list[Any], runs: int) -> Counter[str]:
    found, walls_s, steps_s = [], [], []
    for _ in range(runs):
        start = time.monotonic()
        session = run(machine, {"model": model, "options": options}, compare={"axis": "options"})
        walls_s.append(time.monotonic() - start)
        steps_s.append(latency_of(session).median_s)
        found.append(_shown(session.comparisons[0]))
    walls = f"median run {median(walls_s):.1f} s, longest {max(walls_s):.1f} s"
    print(f"Median step {median(steps_s) * 1000:.1f} ms, {walls}")
    return Counter(comparison.verdict for comparison in found)


def saved(machine: LocalMachine, runs: int) -> Counter[str]:
    """Each session is compared with the one that ran `runs` sessions before it."""
    model, options = STEADY
    sessions = [run(machine, {"model": model, "options": options}) for _ in range(2 * runs)]
    pairs = zip(sessions[:runs], sessions[runs:], strict=True)
    return Counter(_shown(compare_sessions(*pair).comparisons[0]).verdict for pair in pairs)


def _shown(found: Comparison) -> Comparison:
    interval = f"{found.basis} {found.ci_low:.3f}-{found.ci_high:.3f}"
    rounds = " ".join(f"{ratio:.3f}" for ratio in found.round_ratios)
    print(f"  {found.verdict:8} {found.ratio:.3f} ({interval})  {rounds}", flush=True)
    if found.note:
        print(f"    {found.note}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*PAIRED, "saved"], default=[*PAIRED, "saved"])
    parser.add_argument("--runs", type=int, default=RUNS)
    arguments, card = parser.parse_args(), Scorecard()
    with LocalMachine() as machine:
        for name in arguments.only:
            if name == "saved":
                seen, is_identical = saved(machine, arguments.runs), True
            else:
                (model, options), change = PAIRED[name]
                seen = paired(machine, model, [options, options | change], arguments.runs)
                is_identical = change is COPY
            if is_identical:
                most = 4 if name == "saved" else 3
                target = f"at most {most} of {RUNS} different"
                met = (seen["faster"] + seen["slower"]) * RUNS <= most * arguments.runs
            else:
                target, met = f"36 of {RUNS} slower", seen["slower"] * RUNS >= 36 * arguments.runs
            card.record(name, ", ".join(f"{n} {v}" for v, n in seen.items()), target, met=met)
    card.exit()


if __name__ == "__main__":
    main()
