"""Sets our loads beside MLPerf LoadGen's on a local model, and guidellm's on a running server.

Usage: against_load_tools.py [GUIDELLM URL MODEL]. LoadGen is `mlcommons-loadgen`, in this
environment. MODEL is the hub id of what the server at URL runs, for guidellm's tokenizer.
"""

import json
import os
import queue
import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import mlperf_loadgen as loadgen
from harness import BENCHTUI, Scorecard, latency_of, run

import benchtui
from benchtui.measuring.processes.local_machine import LocalMachine

STEP_S, RATE, SECONDS = 0.004, 125, 20
CLIENTS, PROMPT, TOKENS, TURNS = 2, 64, 16, 2


def by_loadgen(folder: str) -> dict[str, float]:
    waiting: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def serve() -> None:
        while sample := waiting.get():
            deadline = time.perf_counter() + STEP_S
            while time.perf_counter() < deadline:
                pass
            loadgen.QuerySamplesComplete([loadgen.QuerySampleResponse(sample[0], 0, 0)])

    def issue(samples: list[Any]) -> None:
        for sample in samples:
            waiting.put([sample.id])

    settings, logs = loadgen.TestSettings(), loadgen.LogSettings()
    settings.scenario, settings.mode = loadgen.TestScenario.Server, loadgen.TestMode.PerformanceOnly
    settings.server_target_qps, settings.min_duration_ms = RATE, 1000 * SECONDS
    settings.min_query_count, logs.log_output.outdir = 1, folder
    sys.setswitchinterval(1e-4)  # or the spinning step would hold up its arrivals
    (server := threading.Thread(target=serve)).start()
    system = loadgen.ConstructSUT(issue, lambda: None)
    library = loadgen.ConstructQSL(1, 1, lambda _: None, lambda _: None)
    loadgen.StartTestWithLogSettings(system, library, settings, logs)
    waiting.put(None)
    server.join()
    summary = Path(folder, "mlperf_log_summary.txt").read_text()
    names = {"mean": "Mean", "median": "50.00 percentile", "p90": "90.00 percentile"}
    return {
        k: int(re.findall(rf"{v} latency \(ns\)\s*: (\d+)", summary)[0]) / 1e9
        for k, v in names.items()
    }


def cpu_s_of(command: list[str], folder: str) -> float:
    """With its start, and with those of its children that it waited for."""

    def used_s() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before_s, variables = (
        used_s(),
        os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1", "OTEL_SDK_DISABLED": "true"},
    )
    subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)
    return used_s() - before_s


def by_guidellm(program: str, url: str, model: str, folder: str, seed: int) -> dict[str, float]:
    options = {
        "seed": f"kind=static,value={seed}",  # or the server would have the last turn's prompts
        "backend": f"kind=openai_http,target={url.removesuffix('/v1')},model={model},"
        "request_format=/v1/completions",
        "profile": f"kind=concurrent,streams={CLIENTS}",
        "constraint": f"kind=max_duration,seconds={SECONDS}",
        "tokenizer": f"kind=huggingface_auto,model={model}",
        "data": f"kind=synthetic_text,prompt_tokens={PROMPT},output_tokens={TOKENS}",
        "output": "kind=json,path=theirs.json",
    }
    cpu_s = cpu_s_of([program, "run", *(f"--{k}={v}" for k, v in options.items())], folder)
    metrics = json.loads(Path(folder, "theirs.json").read_text())["benchmarks"][0]["metrics"]
    names = {
        "latency": ("request_latency", 1),
        "first token": ("time_to_first_token_ms", 1e-3),
        "gap": ("inter_token_latency_ms", 1e-3),
    }
    return {
        k: metrics[name]["successful"]["median"] * unit for k, (name, unit) in names.items()
    } | {"CPU": cpu_s}


def by_benchtui(url: str, model: str, folder: str) -> dict[str, float]:
    flags = {
        "model": f"openai:{model}",
        "url": url,
        "endpoint": "completions",
        "concurrency": CLIENTS,
    }
    flags |= {
        "sequence-length": PROMPT,
        "new-tokens": TOKENS,
        "set": f"measure.max_time={SECONDS / 12}",
        "output": "ours.json",
    }
    cpu_s = cpu_s_of(
        [*BENCHTUI, "run", "--force", *(f"--{k}={v}" for k, v in flags.items())], folder
    )
    (case,) = benchtui.load(Path(folder, "ours.json")).cases
    assert case.time_s and case.generation and case.generation.per_token_s
    times = case.generation
    return {
        "latency": case.time_s,
        "first token": times.first_token_s,
        "gap": times.per_token_s or 0,
        "CPU": cpu_s,
    }


def main() -> None:
    card, matrix = (
        Scorecard(),
        {"model": "builders/known.py:waiting", "options": {"seconds": STEP_S}},
    )
    with tempfile.TemporaryDirectory() as folder:
        with LocalMachine() as machine:
            ours = latency_of(
                run(
                    machine,
                    matrix | {"mode": "serve", "rate": RATE, "threads": 1},
                    measure={"max_time": SECONDS},
                )
            )
        for name, time_s in by_loadgen(folder).items():
            change = getattr(ours, f"{name}_s") / time_s - 1
            card.record(
                f"The {name}, against LoadGen", f"{change:+.1%}", "10%", met=abs(change) <= 0.1
            )
        if sys.argv[1:]:
            program, url, model = sys.argv[1:]
            turns = [
                (by_benchtui(url, model, folder), by_guidellm(program, url, model, folder, n))
                for n in range(TURNS)
            ]
            for turn in turns:
                print(*(f"  {k} {turn[0][k]:.3g} s against {turn[1][k]:.3g} s" for k in turn[0]))
            for name in turns[0][0]:
                own, theirs = (fmean(turn[side][name] for turn in turns) for side in (0, 1))
                target, is_met = (
                    ("less", own < theirs)
                    if name == "CPU"
                    else ("10%", abs(own / theirs - 1) <= 0.1)
                )
                said = f"{own / theirs - 1:+.1%}: {own:.3g} s against {theirs:.3g} s"
                card.record(f"The {name}, against guidellm", said, target, met=is_met)
    card.exit()


if __name__ == "__main__":
    main()
