"""Whether ten times the cases cost ten times as much, and no more. It needs Linux."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from harness import BENCHTUI, FOLDER, Scorecard

from benchtui.results.session import store

SLACK = 1.25  # on the cost of one case, which a shared machine moves by that much
FLAGS = [
    f"--model={FOLDER}/builders/tiny.py:build",
    "--device=cpu",
    "--threads=1",
    *(f"--set=measure.{key}" for key in ("processes=1", "warmup=0", "iterations=10")),
    "--set=profile.flops=false",
]


@dataclass(frozen=True)
class Cost:
    per_case: dict[str, float]
    peak_bytes: int
    leaked_descriptors: int


def sweep(cases: int, folder: Path) -> Cost:
    """Times run from the end of the first case, which holds the imports."""
    path = folder / f"{cases}.json"
    batches = ",".join(map(str, range(1, cases + 1)))
    command = [*BENCHTUI, "run", *FLAGS, f"--batch-size={batches}", f"--output={path}"]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **streams) as run:  # type: ignore[call-overload]
        parent, marks, descriptors, peak_bytes = psutil.Process(run.pid), [], [], 0
        for line in run.stderr:
            status = Path(f"/proc/{run.pid}/status").read_text()
            if peak := re.search(r"VmHWM:\s*(\d+)", status):
                peak_bytes = 1024 * int(peak[1])
            if line.endswith("started\n"):
                marks.append((time.perf_counter(), sum(parent.cpu_times()[:2])))
                descriptors.append(parent.num_fds())
        # Not yet reaped, so its counters can still be read.
        os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOWAIT)
        end, written = (time.perf_counter(), sum(parent.cpu_times()[:2])), parent.io_counters()
    if run.returncode or sum(case.status == "ok" for case in store.load(path).cases) != cases:
        sys.exit(f"The sweep of {cases} cases failed, with code {run.returncode}.")
    tenth = cases // 10
    return Cost(
        {
            "Time (ms)": 1000 * (end[0] - marks[1][0]) / (cases - 1),
            "The parent's CPU time (ms)": 1000 * (end[1] - marks[1][1]) / (cases - 1),
            "Bytes written to the disk": written.write_bytes / cases,
            "Bytes written, pipes included": written.write_chars / cases,
            "Session size (bytes)": path.stat().st_size / cases,
        },
        peak_bytes,
        # A reading may catch a worker's pipes open, and the least of many does not.
        min(descriptors[-tenth:]) - min(descriptors[1 : 1 + tenth]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    cases = parser.parse_args().cases
    with tempfile.TemporaryDirectory() as folder:
        short, long = sweep(cases // 10, Path(folder)), sweep(cases, Path(folder))
    card = Scorecard()
    for name, few in short.per_case.items():
        many = long.per_case[name]
        figure = f"{few:,.1f} a case for {cases // 10}, and {many:,.1f} for {cases:,}"
        card.record(name, figure, f"at most {SLACK} times as much", met=many <= SLACK * few)
    peak_mb = long.peak_bytes / 1e6
    card.record("The parent's peak memory", f"{peak_mb:.0f} MB", "300 MB", met=peak_mb < 300)
    leaked = long.leaked_descriptors
    card.record("Descriptors leaked", str(leaked), "0", met=leaked <= 0)
    card.exit()


if __name__ == "__main__":
    main()
