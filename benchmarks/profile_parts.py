"""Do the parts of a profiled BERT-base step add up to it, and how like a timed step is it?"""

from itertools import product
from typing import Any

from harness import Scorecard, run

from benchtui.measuring.processes.local_machine import LocalMachine

MATRIX = {"model": "bert-base", "head": "none", "optimizer": "sgd"}
TABLES: dict[str, Any] = {
    "measure": {"processes": 1, "warmup": 0, "iterations": 2},
    "profile": {"flops": False, "layers": True},
}


def main() -> None:
    card = Scorecard()
    with LocalMachine() as machine:
        for framework, mode in product(("torch", "tensorflow"), ("inference", "train")):
            matrix = MATRIX | {"framework": framework, "mode": mode}
            (case,) = run(machine, matrix, **TABLES).cases
            parts = case.breakdown
            assert parts is not None and case.latency is not None, case.warnings
            groups_s = sum(group.time_s for group in parts.groups.values())
            error = (groups_s + (parts.optimizer_s or 0)) / parts.step_s - 1
            slowdown = parts.step_s / case.latency.median_s
            figure = f"{error:+.1%}, of a step {slowdown:.2f} times as long as a timed one"
            card.record(f"{framework} {mode}, parts", figure, "10%", met=abs(error) <= 0.1)
    card.exit()


if __name__ == "__main__":
    main()
