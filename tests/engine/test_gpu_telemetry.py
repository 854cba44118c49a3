"""The real pynvml against a double of the driver's library, each time in a fresh process."""

import json
import os
import subprocess
import sys

import pytest
from doubles.null_gpu import NullGpu
from doubles.null_gpu.build import build_nvml

GIB = 2**30
SECOND = "bbbbbbbb-0000-0000-0000-000000000000"
# Stands in for torch, which would report the UUID of the card that it runs on.
ON_SECOND_CARD = f"""
import gc, os, time
from pathlib import Path

def build(batch_size):
    (findings,) = (o for o in gc.get_objects() if type(o).__name__ == "Findings")
    findings.device_uuid = "{SECOND}"
    with Path(os.environ["NULL_GPU"], f"tenant-1-{{os.getpid()}}").open("w") as tenant:
        tenant.truncate({5 * GIB})
    return time.sleep, 0.02
"""


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drivers")
    build_nvml(folder / "new")
    build_nvml(folder / "old", "-DOLD_NAMES")
    return folder


@pytest.fixture
def cards(tmp_path):
    return NullGpu(tmp_path)


@pytest.fixture
def python(drivers, cards, tmp_path):
    def python(*arguments, driver="new", visible=None, **settings):
        cards.set(cards=2, memory_mib=80 * 1024, **settings)
        environment = {k: v for k, v in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"}
        environment |= {"LD_LIBRARY_PATH": str(drivers / driver), "NULL_GPU": str(cards.folder)}
        if visible is not None:
            environment["CUDA_VISIBLE_DEVICES"] = visible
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
def read(evaluate, cards):
    cards.add_tenant(os.getpid(), 5 * GIB, card=1)
    return lambda **how: evaluate(f"nvml.card_by_uuid({SECOND!r}).read({os.getpid()})", **how)


def test_a_card_is_found_by_uuid_and_gives_every_figure(read):
    assert read(is_hot=True, visible="1") == {
        "used_bytes": 5 * GIB,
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
    ("visible", "uuids"),
    [
        ("1", ["GPU-b"]),
        ("1,0", ["GPU-b", "GPU-a"]),
        ("GPU-bbbb", ["GPU-b"]),
        ("0,7,1", ["GPU-a"]),
        ("-1", []),
        ("", []),
    ],
)
def test_cuda_visible_devices_chooses_and_orders_the_cards(evaluate, visible, uuids):
    assert evaluate("[c.uuid[:5] for c in nvml.visible_cards()]", visible=visible) == uuids


@pytest.mark.parametrize(
    ("setting", "others"), [("in_container", 0), ("in_container", 1), ("hides_sizes", 0)]
)
def test_an_unknown_process_figure_leaves_the_others(read, cards, setting, others):
    if others:
        cards.add_tenant(os.getppid(), GIB, card=1)
    reading = read(**{setting: True})
    assert reading["process_bytes"] is None
    assert (reading["used_bytes"], reading["other_processes"]) == ((5 + others) * GIB, others)


def test_unsupported_fields_are_unknown_one_by_one(read):
    known = {name: value for name, value in read(hides_readings=True).items() if value is not None}
    assert known == {"temperature_c": 71}


def test_an_old_driver_answers_under_the_old_names(read):
    reading = read(driver="old")
    assert (reading["throttling"], reading["process_bytes"]) == (["power cap"], None)


def test_no_driver_means_no_cards(evaluate):
    question = f"[nvml.problem(), nvml.all_cards(), nvml.card_by_uuid({SECOND!r})]"
    assert evaluate(question, no_driver=True) == ["Driver Not Loaded", [], None]


def test_doctor_names_a_busy_and_throttled_card(python, cards):
    cards.add_tenant(os.getpid(), GIB, card=1)
    code = "from benchtui.machine.doctor import *\nprint([f for f in noise_findings() if f.remedy])"
    said = python("-c", code, is_hot=True, visible="1")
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
    out = python("-m", "benchtui", "run", *flags, is_hot=True, visible="1")

    readings = [event["gpu"] for event in map(json.loads, out.splitlines()) if event.get("gpu")]
    assert {(gpu["total_bytes"], gpu["process_bytes"]) for gpu in readings} == {(80 * GIB, 5 * GIB)}
    session = json.loads((tmp_path / "s.json").read_text())
    assert [gpu["uuid"] for gpu in session["environment"]["gpus"]] == [f"GPU-{SECOND}"]
    (case,) = session["cases"]
    assert case["memory"]["device_process_bytes"] == 5 * GIB
    assert "throttling" in [warning["code"] for warning in case["warnings"]]
    # The double draws a steady 250 W.
    joules = 250 * case["latency"]["mean_s"] / 2
    assert case["throughput"]["joules_per_sample"] == pytest.approx(joules, rel=0.1)
