"""How often is identical code called different, and how often is 5% more work found?"""

import argparse
import time
from collections import Counter
from statistics import median

from harness import Scorecard, latency_of, run

from benchtui.measuring.processes.local_machine import LocalMachine
from benchtui.results.comparison.matching import compare_sessions
from benchtui.results.session.model import Comparison

RUNS = 40
MODEL = "builders/torch_stack.py:build"
BASE = {"layers": 20, "rows": 48, "width": 512}


def paired(machine: LocalMachine, candidate: dict[str, int]) -> Counter[str]:
    found, walls_s, steps_s = [], [], []
    for _ in range(RUNS):
        start = time.monotonic()
        matrix = {"model": MODEL, "options": [BASE, {**BASE, **candidate}]}
        session = run(machine, matrix, compare={"axis": "options"})
        walls_s.append(time.monotonic() - start)
        steps_s.append(latency_of(session).median_s)
        found.append(_shown(session.comparisons[0]))
    print(f"Median step {median(steps_s) * 1000:.1f} ms, median run {median(walls_s):.1f} s")
    return Counter(comparison.verdict for comparison in found)


def saved(machine: LocalMachine) -> Counter[str]:
    """Each session is compared with the one that ran `RUNS` sessions before it."""
    sessions = [run(machine, {"model": MODEL, "options": BASE}) for _ in range(2 * RUNS)]
    pairs = zip(sessions[:RUNS], sessions[RUNS:], strict=True)
    return Counter(_shown(compare_sessions(*pair).comparisons[0]).verdict for pair in pairs)


def _shown(found: Comparison) -> Comparison:
    interval = f"{found.ci_low:.3f}-{found.ci_high:.3f}"
    rounds = " ".join(f"{ratio:.3f}" for ratio in found.round_ratios)
    print(f"  {found.verdict:8} {found.ratio:.3f} ({interval})  {rounds}", flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["identical", "slower", "saved"])
    only, card = parser.parse_args().only, Scorecard()

    def record(measure: str, verdicts: Counter[str], target: str, met: bool) -> None:
        card.record(measure, ", ".join(f"{n} {v}" for v, n in verdicts.items()), target, met=met)

    with LocalMachine() as machine:
        if only in (None, "identical"):
            seen = paired(machine, {"copy": 1})
            record("Identical, paired", seen, "3 wrong", seen["faster"] + seen["slower"] <= 3)
        if only in (None, "slower"):
            seen = paired(machine, {"layers": 21})
            record("5% more work, paired", seen, "36 slower", seen["slower"] >= 36)
        if only in (None, "saved"):
            seen = saved(machine)
            record("Identical, saved", seen, "4 wrong", seen["faster"] + seen["slower"] <= 4)
    card.exit()


if __name__ == "__main__":
    main()
