"""Kills runs at random moments, resumes them, and counts what was lost or left running.

Importing PyTorch for every kill would take most of the time. So most engines and their templates
are forked from this process, which has imported it, and every twentieth is started as a user would.
A quarter of the kills are timed from the start, and the rest from the end of a case, so that they
fall on measuring and saving. The runs are sweeps, comparisons, conversions, loads and searches.
It needs Linux.
"""

import argparse
import contextlib
import importlib
import math
import os
import random
import runpy
import select
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

from harness import BENCHTUI, FOLDER, Scorecard

from benchtui.cli.main import invoke
from benchtui.errors import InputError
from benchtui.machine import conversion_cache
from benchtui.measuring import events
from benchtui.measuring.processes import templates
from benchtui.results.session import store, writer
from benchtui.results.session.case import CaseResult
from benchtui.session_locks import journal_path
from benchtui.spec.models import Source
from benchtui.system import child_processes
from benchtui.system.interpreters import NO_TELEMETRY
from benchtui.worker.runtimes import loader

SIGNALS = (*[signal.SIGKILL] * 3, signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE_S = 5.0
PRELOADED = ["scipy.special", "benchtui.cli.run", "benchtui.cli.headless"]
PRELOADED += ["onnxscript", "torch._dynamo", "torch.onnx"]
SWEEP = [
    "--device=cpu",
    "--threads=1",
    *(f"--set=measure.{key}" for key in ("processes=1", "warmup=0", "iterations=3")),
    "--set=profile.flops=false",
]
UNRULY, PLAIN = (f"--model={FOLDER}/builders/tiny.py:{name}" for name in ("unruly", "build"))
LOAD = ["--mode=serve", "--replicas=2", "--concurrency=3"]
SEARCH = ["--set=tune={}", "--framework=torch", "--execution=eager", "--precision=fp32"]
SEARCH += ["--quantization=none", "--set=tune.budget=12s"]
PAIRED = ["--mode=inference,train", "--set=compare.axis=mode", "--set=compare.max_time=0.01"]


@dataclass(frozen=True)
class Kill:
    number: int
    after_cases: int
    after_s: float
    cold: bool = False

    @classmethod
    def draw(cls, chance: random.Random, index: int) -> "Kill":
        number = chance.choice(SIGNALS)
        if index % 20 == 19:
            return cls(number, 0, chance.uniform(0, 5), cold=True)
        return cls(number, 0 if index % 5 == 0 else chance.randint(1, 2), chance.uniform(0, 0.4))


NEVER = Kill(signal.SIGKILL, sys.maxsize, 0)


class ForkedTemplate:
    """Takes the place of `subprocess.Popen` for a template, without the exec."""

    def __init__(self, command: list[str], stdout: int, pass_fds: list[int], **_: Any) -> None:
        self.pid = os.fork()
        if self.pid == 0:
            os.setsid()
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            os.dup2(stdout, 1)
            os.dup2(stdout, 2)
            os.closerange(3, pass_fds[0])
            os.closerange(pass_fds[0] + 1, 1024)
            sys.argv = [str(word) for word in command[2:]]
            runpy.run_path(sys.argv[0], run_name="__main__")

    def poll(self) -> None:
        return None

    def wait(self) -> None:
        os.waitpid(self.pid, 0)


def become_engine(arguments: list[str], output: int, *, cold: bool) -> NoReturn:
    try:
        os.dup2(output, 1)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        if cold:
            os.execv(BENCHTUI[0], [*BENCHTUI, *arguments])
        vars(templates)["subprocess"] = SimpleNamespace(Popen=ForkedTemplate, DEVNULL=None)
        # As late in a long run, when results go to the journal and rewrites are rare.
        writer._FIRST_CREDIT_BYTES = 0
        os._exit(invoke(arguments))
    finally:
        os._exit(1)


def run_until(arguments: list[str], kill: Kill) -> tuple[list[events.Event], bool]:
    """The events that the run printed, and whether it lasted until the signal was due."""
    ours, theirs = os.pipe()
    if (pid := os.fork()) == 0:
        become_engine(["run", "--events", *arguments], theirs, cold=kill.cold)
    os.close(theirs)
    printed, deadline, was_killed = b"", math.inf, False
    while True:
        if deadline == math.inf and printed.count(b'"case_finished"') >= kill.after_cases:
            deadline = time.monotonic() + kill.after_s
        if not was_killed and time.monotonic() >= deadline:
            os.kill(pid, kill.number)
            was_killed = True
        wait_s = 1.0 if was_killed else min(1.0, max(0.0, deadline - time.monotonic()))
        if select.select([ours], [], [], wait_s)[0]:
            if not (data := os.read(ours, 2**20)):
                break
            printed += data
    os.close(ours)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if code not in (0, 130, -kill.number):
        sys.exit(f"The run ended with {code}: benchtui run {' '.join(arguments)}")
    return [*map(events.decode, printed.split(b"\n")[:-1])], was_killed


def orphans() -> int:
    """Whatever outlives an engine becomes this process's child."""
    deadline = time.monotonic() + GRACE_S
    while (left := child_processes.children(os.getpid())) and time.monotonic() < deadline:
        for pid in left:
            os.waitpid(pid, os.WNOHANG)
        time.sleep(0.005)
    child_processes.end_children(spared=set())
    return len(left)


def sweeps(folder: Path) -> Iterator[tuple[str, Path, list[str]]]:
    kinds = [
        ("sweeps", "json", [UNRULY], 40),
        ("comparisons", "toml", [UNRULY, *PAIRED], 8),
        ("conversions", "json", [PLAIN, "--framework=onnxruntime", "--quantization=none,int8"], 6),
        ("loads", "json", [UNRULY, *LOAD], 12),
        ("comparisons", "json", [UNRULY, *PAIRED], 12),
        ("searches", "json", [UNRULY, *SEARCH], 12),
        ("sweeps", "toml", [UNRULY], 20),
    ]
    for number in range(sys.maxsize):
        kind, suffix, flags, sizes = kinds[number % len(kinds)]
        path = folder / f"{number}.{suffix}"
        batches = ",".join(map(str, range(1, sizes + 1)))
        yield kind, path, [*SWEEP, *flags, f"--batch-size={batches}", f"--output={path}"]


def broken_entries() -> int:
    """A kill may leave an unfinished folder, which nothing reads and the next run removes."""
    folders = conversion_cache.cache_folder().glob("[0-9a-f]*-*")
    return len([*folders]) - len(conversion_cache.list_entries())


def not_yet_compared(path: Path) -> set[str]:
    """These may run again as a side of their comparison, but must keep their numbers."""
    with contextlib.suppress(InputError):
        if "compare" in (session := store.load(path)).preset:
            done = {i for one in session.comparisons for i in (one.baseline, one.candidate)}
            return {case.id for case in session.cases} - done
    return set()


def audit(
    path: Path,
    known: dict[str, CaseResult],
    awaited: set[str],
    seen: list[events.Event],
    counts: Counter[str],
) -> bool:
    """Checks the file against every result so far. True when the sweep is over."""
    again = {e.case_id for e in seen if isinstance(e, events.CaseStarted) and e.case_id in known}
    counts["twice"] += len(again - awaited)
    counts["run again for a comparison"] += len(again & awaited)
    for event in seen:
        if isinstance(event, events.CaseFinished) and event.result.status == "ok":
            result = event.result
            counts["lost"] += known.get(result.id, result).latency != result.latency
            known[result.id] = result
    if not (known or path.exists()):
        return False
    with contextlib.suppress(OSError):
        counts["journals"] += journal_path(path).stat().st_size > 0
    try:
        session = store.load(path)
    except InputError:
        counts["unreadable"] += 1
        return True
    saved = {case.id: case for case in session.cases if case.status == "ok"}
    counts["lost"] += sum(saved.get(case_id) != case for case_id, case in known.items())
    known.update(saved)
    if session.state == "complete":
        pairs = len(session.cases) // 2 if "compare" in session.preset else 0
        counts["sweeps"] += 1
        counts["cases"] += len(saved)
        if session.tuning:
            is_whole = all(case.status in ("ok", "pruned") for case in session.cases)
            counts["lost"] += not (is_whole and session.tuning.winner in saved)
        else:
            counts["lost"] += (
                len(session.cases) - len(saved) + abs(pairs - len(session.comparisons))
            )
    return session.state == "complete"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ.update(NO_TELEMETRY)
    for module in PRELOADED:
        importlib.import_module(module)
    loader.load("torch").preload(Source(kind="builder"), "train")
    child_processes.adopt_orphans()
    chance, counts, kills = random.Random(options.seed), Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_RUNTIME_DIR"] = os.environ[conversion_cache.FOLDER_VARIABLE] = folder
        for kind, path, flags in sweeps(Path(folder)):
            known: dict[str, CaseResult] = {}
            is_over = False
            while not is_over:
                is_due = counts["kills"] < options.kills
                kill = Kill.draw(chance, counts["kills"]) if is_due else NEVER
                arguments = [f"--resume={path}"] if path.exists() else flags
                awaited = not_yet_compared(path)
                seen, was_killed = run_until(arguments, kill)
                counts["kills"] += was_killed
                kills[kind] += was_killed
                counts["orphans"] += orphans()
                counts["broken"] += broken_entries()
                is_over = audit(path, known, awaited, seen, counts)
            conversion_cache.clear()
            counts["broken"] += len([*conversion_cache.cache_folder().glob("*-*")])
            print(f"After {kind}: {dict(counts)}", flush=True)
            if counts["kills"] >= options.kills:
                break

    print(
        f"{counts['kills']} kills in {counts['sweeps']} sweeps of {counts['cases']} cases in all. "
        f"{counts['journals']} kills left results in the journal."
    )
    print(", ".join(f"{count} in {kind}" for kind, count in kills.items()))
    card = Scorecard()
    for key, measure in {
        "lost": "Finished cases lost or changed",
        "twice": "Cases measured twice",
        "unreadable": "Unreadable sessions",
        "broken": "Broken cache entries",
        "orphans": f"Processes left after {GRACE_S:.0f} s",
    }.items():
        card.record(measure, str(counts[key]), "0", met=counts[key] == 0)
    card.exit()


if __name__ == "__main__":
    main()
