"""The self-test passes on a sound card, and fails on one that reads wrong."""

import pytest

import benchtui
from benchtui.cli.main import invoke

pytestmark = pytest.mark.null_gpu

KERNEL_US = 2000


def outcomes(check):
    test = benchtui.selftest(devices="cuda", checks=check)
    return test.passed, {one.what: one.outcome for one in test.readings}


def missed(check):
    passed, found = outcomes(check)
    assert not passed
    return [what for what, outcome in found.items() if outcome == "missed"]


def test_a_sound_card_passes_and_gets_a_report(null_gpu, tmp_path):
    null_gpu.set(kernel_us=2 * KERNEL_US)  # long beside a busy host's delays
    report = tmp_path / "report.md"
    code = invoke(["selftest", "--device=cuda", "-o", str(report)])
    text = report.read_text()
    assert code == 0, text
    assert "9 readings" in text and "cuda:0 (Null GPU)" in text
    assert "not read" not in text and "GPU-aaaa" not in text


def test_a_wait_that_returns_early_is_missed(null_gpu):
    null_gpu.set(kernel_us=KERNEL_US, sync_is_broken=True)
    assert "Against a plain loop: wall clock" in missed("clocks")


def test_events_that_run_fast_are_missed(null_gpu, tmp_path):
    null_gpu.set(kernel_us=KERNEL_US, event_clock_percent=170)
    report = tmp_path / "report.md"
    assert invoke(["selftest", "--device=cuda", "--check=clocks", "-o", str(report)]) == 1
    rows = [line for line in report.read_text().splitlines() if line.endswith("missed")]
    assert sum("events" in row for row in rows) == 2


def test_a_wrong_size_from_nvml_is_missed(null_gpu):
    null_gpu.set(kernel_us=KERNEL_US, nvml_percent=80)
    assert missed("memory") == ["A known allocation: NVML"]


def test_a_size_that_a_container_hides_is_not_read(null_gpu):
    null_gpu.set(kernel_us=KERNEL_US, in_container=True)
    assert list(outcomes("memory")[1].values()) == ["ok", "not read"]


def test_a_gpu_that_torch_cannot_use_is_a_miss(null_gpu):
    null_gpu.set(driver_version=12080)
    test = benchtui.selftest(checks="memory")
    assert not test.passed
    assert "TORCH_BACKEND=cu128" in test.readings[0].note
