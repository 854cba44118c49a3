"""What benchtui itself costs: its start, one more case, and its CPU while steps are timed."""

import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from harness import BENCHTUI, Scorecard, run

from benchtui.measuring import events
from benchtui.measuring.processes.local_machine import LocalMachine
from benchtui.results.session import store

MODEL = "builders/torch_stack.py:build"
CASES = 10


def command_s(*arguments: str) -> float:
    times = []
    for _ in range(9):
        start = time.perf_counter()
        subprocess.run([*BENCHTUI, *arguments], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return median(times)


def case_s(machine: LocalMachine, cases: int, **measure: int) -> float:
    matrix = {"model": "bert-tiny", "head": "none", "sequence_length": list(range(8, 8 + cases))}
    start = time.perf_counter()
    run(machine, matrix, measure=measure)
    return (time.perf_counter() - start) / cases


def parent_cpu_share(machine: LocalMachine) -> float:
    """Our CPU time from the start of timing to the last block, with no display."""
    marks = []

    def mark(event: events.Event) -> None:
        if isinstance(event, events.PhaseChanged | events.Samples) and event.phase == "timing":
            marks.append((time.perf_counter(), time.process_time()))

    matrix = {"model": MODEL, "options": {"layers": 20, "rows": 64, "width": 512}}
    run(machine, matrix, mark, measure={"processes": 1, "max_time": 5, "tolerance": 0})
    return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0])


def main() -> None:
    card = Scorecard()
    with LocalMachine() as machine, tempfile.TemporaryDirectory() as folder:
        session = Path(folder, "session.json")
        store.save(run(machine, {"model": "bert-tiny", "batch_size": [1, 2]}), session)
        for command in (["--help"], ["run", "bert-sweep", "--dry-run"], ["show", str(session)]):
            took_s = command_s(*command)
            name = " ".join(word for word in command if "/" not in word)
            card.record(name, f"{took_s:.2f} s", "0.4 s", met=took_s <= 0.4)

        took_s = case_s(machine, CASES, processes=1, warmup=10, iterations=10)
        card.record("One more case of 20 steps", f"{took_s:.2f} s", "0.5 s", met=took_s <= 0.5)
        print(f"       At the default settings it takes {case_s(machine, 3):.1f} s")

        share = parent_cpu_share(machine)
        card.record("The parent's CPU while timing", f"{share:.2%}", "1%", met=share <= 0.01)
    card.exit()


if __name__ == "__main__":
    main()
