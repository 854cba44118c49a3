"""The real pynvml against a double of the driver's library, each time in a fresh process."""

import json
import os
import subprocess
import sys

import pytest
from doubles import compile_library

GIB = 2**30
SECOND = "bbbbbbbb-0000-0000-0000-000000000000"
# Stands in for torch, which would report the UUID of the card that it runs on.
ON_SECOND_CARD = f"""
import gc, os, time
from pathlib import Path

def build(batch_size):
    (findings,) = (o for o in gc.get_objects() if type(o).__name__ == "Findings")
    findings.device_uuid = "{SECOND}"
    Path(os.environ["NVML_DOUBLE_PID"]).write_text(str(os.getpid()))
    return time.sleep, 0.02
"""


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drivers")
    compile_library("nvml.c", "libnvidia-ml.so.1", folder / "new")
    compile_library("nvml.c", "libnvidia-ml.so.1", folder / "old", "-DOLD_DRIVER")
    return folder


@pytest.fixture
def python(drivers, tmp_path):
    (tmp_path / "pid").write_text("77")

    def python(*arguments, scenario="", driver="new", **variables):
        environment = {k: v for k, v in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"} | {
            "LD_LIBRARY_PATH": str(drivers / driver),
            "NVML_DOUBLE": scenario,
            "NVML_DOUBLE_PID": str(tmp_path / "pid"),
            **variables,
        }
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True)

    return python


@pytest.fixture
def evaluate(python):
    def evaluate(expression, **how):
        start = "import msgspec; from benchtui.machine.telemetry import nvml; "
        return json.loads(
            python("-c", f"{start}print(msgspec.json.encode({expression}).decode())", **how)
        )

    return evaluate


@pytest.fixture
def read(evaluate):
    return lambda **how: evaluate(f"nvml.card_by_uuid({SECOND!r}).read(77)", **how)


def test_a_card_is_found_by_uuid_and_gives_every_figure(read):
    assert read(scenario="hot", CUDA_VISIBLE_DEVICES="1") == {
        "used_bytes": 9 * GIB,
        "total_bytes": 80 * GIB,
        "process_bytes": 5 * GIB,
        "other_processes": 0,
        "utilization_percent": 97,
        "power_w": 250,
        "temperature_c": 71,
        "clock_mhz": 1500,
        "throttling": ["heat"],
    }


@pytest.mark.parametrize(
    ("visible", "names"),
    [
        ("1", ["Second Card"]),
        ("1,0", ["Second Card", "First Card"]),
        ("GPU-bbbb", ["Second Card"]),
        ("0,7,1", ["First Card"]),
        ("-1", []),
        ("", []),
    ],
)
def test_cuda_visible_devices_chooses_and_orders_the_cards(evaluate, visible, names):
    assert evaluate("[c.name for c in nvml.visible_cards()]", CUDA_VISIBLE_DEVICES=visible) == names


@pytest.mark.parametrize(
    ("scenario", "others"), [("container", 0), ("container shared", 1), ("no-size", 0)]
)
def test_an_unknown_process_figure_leaves_the_others(read, scenario, others):
    reading = read(scenario=scenario)
    assert reading["process_bytes"] is None
    assert (reading["used_bytes"], reading["other_processes"]) == (9 * GIB, others)


def test_unsupported_fields_are_unknown_one_by_one(read):
    known = {
        name: value for name, value in read(scenario="unsupported").items() if value is not None
    }
    assert known == {"temperature_c": 71}


def test_an_old_driver_answers_under_the_old_names(read):
    reading = read(driver="old")
    assert (reading["throttling"], reading["process_bytes"]) == (["power cap"], None)


def test_no_driver_means_no_cards(evaluate):
    question = f"[nvml.problem(), nvml.all_cards(), nvml.card_by_uuid({SECOND!r})]"
    assert evaluate(question, scenario="no-driver") == ["Driver Not Loaded", [], None]


def test_doctor_names_a_busy_and_throttled_card(python):
    code = "from benchtui.machine.doctor import *\nprint([f for f in noise_findings() if f.remedy])"
    said = python("-c", code, scenario="hot", CUDA_VISIBLE_DEVICES="1")
    assert "cuda:0 is in use" in said
    assert "cuda:0 is throttled (heat)" in said


def test_a_run_streams_its_own_cards_readings_and_keeps_them(python, write_builder, tmp_path):
    flags = ["--model", write_builder(ON_SECOND_CARD), "--batch-size=2", "--device=cpu"]
    flags += [
        "--set=measure.processes=1",
        "--set=measure.iterations=60",
        "--events",
        "-o",
        "s.json",
    ]
    out = python("-m", "benchtui", "run", *flags, scenario="hot", CUDA_VISIBLE_DEVICES="1")

    readings = [event["gpu"] for event in map(json.loads, out.splitlines()) if event.get("gpu")]
    assert {(gpu["total_bytes"], gpu["process_bytes"]) for gpu in readings} == {(80 * GIB, 5 * GIB)}
    session = json.loads((tmp_path / "s.json").read_text())
    assert [gpu["name"] for gpu in session["environment"]["gpus"]] == ["Second Card"]
    (case,) = session["cases"]
    assert case["memory"]["device_process_bytes"] == 5 * GIB
    assert "throttling" in [warning["code"] for warning in case["warnings"]]
    # The double draws a steady 250 W.
    joules = 250 * case["latency"]["mean_s"] / 2
    assert case["throughput"]["joules_per_sample"] == pytest.approx(joules, rel=0.1)
