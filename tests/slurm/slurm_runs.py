"""Presets for the test cluster, and ways to hold their cases at a known point."""

import json
from pathlib import Path

import tomli_w

from benchtui.measuring import events
from benchtui.measuring.runner import run_preset
from benchtui.preset.files import read_preset

# Each build leaves a line, and then waits for as long as its hold file exists.
BUILDER = """
import os, pathlib, time, torch

HERE = pathlib.Path(__file__).parent

def build(batch_size, api_key=None):
    with (HERE / "builds").open("a") as file:
        print(batch_size, file=file)
    print("building with", api_key)
    assert api_key is None or api_key == api_key[0] * 12
    while (HERE / f"hold-{batch_size}").exists() and "SLURM_JOB_ID" in os.environ:
        time.sleep(0.05)
    return torch.nn.Linear(8, 8), torch.randn(batch_size, 8)
"""
QUICK = {"processes": 1, "iterations": 3, "warmup": 0}


def write_preset(folder, matrix, slurm, **tables):
    (folder / "nets.py").write_text(BUILDER)
    table = {"matrix": {"model": "nets.py:build", **matrix}, "slurm": slurm}
    table |= {"measure": QUICK, "profile": {"flops": False}} | tables
    path = folder / "sweep.toml"
    path.write_text(tomli_w.dumps(table))
    return path


def refused_on_the_node(count=1):
    """Cases that cost a job no import."""
    return {"device": "mps", "batch_size": list(range(1, count + 1))}


def hanging(folder, count=2):
    """Cases that start and never end, and cost no import either."""
    python = folder / "python"
    python.write_text("#!/bin/sh\nexec sleep 600\n")
    python.chmod(0o755)
    return {"python": str(python), "batch_size": list(range(1, count + 1))}


def builds(folder):
    """The batch size of each build so far."""
    path = folder / "builds"
    return sorted(map(int, path.read_text().split())) if path.exists() else []


def follow(preset_path, on_event=lambda event: None, control=None, output=None):
    """Runs a preset, and gives its session and its events."""
    seen = []

    def listen(event):
        seen.append(event)
        on_event(event)

    output = output or preset_path.with_name("s.json")
    return run_preset(read_preset(preset_path), output, listen, control), seen


def of_type(seen, kind):
    return [event for event in seen if isinstance(event, kind)]


def warnings(seen):
    return [event.message for event in of_type(seen, events.RunWarning)]


def job_of_case(output, case_id):
    """The name of the job that has it."""
    orders = Path(f"{output}.jobs").glob("*/order.json")
    return next(o.parent.name for o in orders if case_id in json.loads(o.read_text())["configs"])
