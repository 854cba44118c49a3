"""Whether the Run screen changes a CPU case's median, against a headless run, on every core.

A shared machine drifts by more than the 2% in question. So both runs are alive at once, and take
turns: one is frozen while the other goes on. Each of their processes makes one pair.
"""

import contextlib
import itertools
import math
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import fmean, median, stdev

import psutil
from harness import BENCHTUI, FOLDER, Scorecard, latency_of
from workbench_terminal import Terminal

from benchtui.results.session import store
from benchtui.results.statistics.summary import ALPHA, t_quantile

PROCESSES = 16
TURN_S = 0.7
WIDEST_ARM = 0.04  # beyond that, a change near 0 is luck
PRESET = f"""
[matrix]
model = "{FOLDER}/builders/torch_stack.py:build"
device = "cpu"
options = {{ layers = 8, rows = 64, width = 512 }}
[measure]
processes = {PROCESSES}
warmup = 20
iterations = 120
[profile]
flops = false
"""


def set_frozen(pid: int, is_frozen: bool) -> None:
    """Freezes or thaws a process tree, parents first, so that no new child is missed."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        process.suspend() if is_frozen else process.resume()
        for child in process.children():
            set_frozen(child.pid, is_frozen)


def take_turns(terminal: Terminal, headless: subprocess.Popen[bytes]) -> None:
    for is_apps_turn in itertools.cycle((True, False)):
        going = [] if b"Summary" in terminal.output else [terminal.app.pid]
        if headless.poll() is None:
            going.append(headless.pid)
        if not going:
            return
        if (pid := terminal.app.pid if is_apps_turn else headless.pid) in going:
            set_frozen(pid, False)
            terminal.read_for(TURN_S) if is_apps_turn else time.sleep(TURN_S)
            set_frozen(pid, True)


def process_medians(path: Path) -> list[float]:
    return [median(samples) for samples in latency_of(store.load(path)).samples_s]


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that nothing is left frozen
    Path("case.toml").write_text(PRESET)
    with Terminal("--preset", "case.toml", size=(200, 50)) as terminal:
        terminal.see("$ benchtui run")
        terminal.press("r")
        command = [*BENCHTUI, "run", "case.toml", "--output", "headless.json"]
        headless = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            take_turns(terminal, headless)
        finally:
            for pid in (terminal.app.pid, headless.pid):
                set_frozen(pid, False)
            headless.terminate()

    (watched,) = store.DEFAULT_FOLDER.glob("*.json")
    pairs = list(zip(process_medians(watched), process_medians(Path("headless.json")), strict=True))
    logs = [math.log(with_app / without) for with_app, without in pairs]
    arm = t_quantile(len(logs) - 1, ALPHA) * stdev(logs) / math.sqrt(len(logs))
    change, low, high = (math.expm1(fmean(logs) + offset) for offset in (0, -arm, arm))
    step_ms = 1e3 * median(without for _, without in pairs)
    card, is_sharp = Scorecard(), arm <= WIDEST_ARM
    card.record(
        f"A {step_ms:.1f} ms step with the Run screen open",
        f"{change:+.1%} (95% interval {low:+.1%} to {high:+.1%})"
        + ("" if is_sharp else ", too wide to tell; run it on a quiet machine"),
        "within 2%",
        met=is_sharp and abs(change) <= 0.02,
    )
    card.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main()
