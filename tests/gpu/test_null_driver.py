"""Drivers that do not suit torch, CUDA that starts too soon, and several cards."""

import sys
import threading

import pytest

from benchtui.machine import doctor
from benchtui.measuring.processes.local_machine import LocalMachine
from benchtui.measuring.runner import run_preset

pytestmark = pytest.mark.null_gpu

TOO_OLD = "and the driver runs only up to 12.8."
FIX = "make install TORCH_BACKEND=cu128"
ROLE = """
import sys, torch
print("role", sys.orig_argv[3])
def build(batch_size): return torch.nn.Linear(2, 2), torch.ones(batch_size, 2)
"""


@pytest.fixture
def old_driver(null_gpu):
    null_gpu.set(driver_version=12080)


@pytest.mark.usefixtures("old_driver")
class TestUnderAnOldDriver:
    def test_the_cpu_trains(self, on_gpu):
        case = on_gpu("bert-tiny", device="cpu", mode="train", optimizer="adamw")
        assert "gpu_passed_over" not in [warning.code for warning in case.warnings]

    def test_auto_says_why_it_passed_the_gpu_over(self, on_gpu):
        case = on_gpu("bert-tiny", device="auto", mode="train", optimizer="adamw")
        assert case.config["device"] == "cpu"
        (said,) = (one.message for one in case.warnings if one.code == "gpu_passed_over")
        assert TOO_OLD in said and FIX in said

    def test_a_cuda_case_says_how_to_get_the_right_torch(self, on_gpu):
        case = on_gpu("bert-tiny", "unsupported")
        assert TOO_OLD in case.reason and FIX in case.hint

    def test_so_does_doctor(self):
        report = doctor.probe_framework("torch", threading.Event())
        assert list(report.devices) == ["cpu"]
        finding = next(doctor.framework_findings([report]))
        assert TOO_OLD in finding.summary and FIX in finding.remedy


def test_a_driver_with_no_card_is_no_cause_for_a_warning(on_gpu, null_gpu):
    null_gpu.set(cards=0)
    case = on_gpu("layers", device="auto")
    assert "gpu_passed_over" not in [warning.code for warning in case.warnings]


def test_workers_are_forked_while_no_import_has_started_cuda(on_gpu, write_builder):
    assert "role template" in on_gpu(write_builder(ROLE)).log


@pytest.mark.parametrize("workers", [1, 2])
def test_workers_are_spawned_once_an_import_has_started_cuda(
    make_preset, write_builder, null_gpu, tmp_path, workers
):
    """As transformers' import of torchao does."""
    null_gpu.set(cards=2)
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text("import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)")
    wrapper = tmp_path / "python"
    wrapper.write_text(f'#!/bin/sh\nPYTHONPATH="{site}" exec "{sys.executable}" "$@"\n')
    wrapper.chmod(0o755)
    preset = make_preset(
        model=write_builder(ROLE), device="cuda", python="./python", workers=workers
    )
    with LocalMachine() as machine:
        (case,) = run_preset(preset, machine=machine).cases
    assert case.status == "ok", case.log
    assert "role worker" in case.log


def test_two_ranks_train_on_a_card_each(on_gpu, null_gpu):
    null_gpu.set(cards=2)
    case = on_gpu(
        "layers", mode="train", optimizer="adamw", workers=2, iterations="auto", max_time=1
    )
    assert case.parallel.backend == "nccl"
    assert {"rank 0 on card 0", "rank 1 on card 1"} <= set(null_gpu.log())
    assert case.memory.device_allocated_bytes > 0


def test_two_ranks_need_two_cards(on_gpu):
    assert "a GPU each" in on_gpu("layers", "unsupported", workers=2).reason


def test_the_second_card_is_the_one_that_is_watched(on_gpu, null_gpu):
    null_gpu.set(cards=2, kernel_us=100_000)
    null_gpu.add_tenant(1, 2**30, card=0)
    case = on_gpu("products", device="cuda:1", options={"side": 8}, iterations=12)
    assert case.memory.device_process_bytes
    assert "gpu_load" not in [warning.code for warning in case.warnings]


def test_a_card_from_before_ampere_has_no_bf16(on_gpu, null_gpu):
    null_gpu.set(capability=75)
    assert "has no bf16" in on_gpu("layers", "unsupported", precision="bf16").reason


def test_a_card_from_before_turing_is_told_of_the_build_that_has_its_kernels(on_gpu, null_gpu):
    null_gpu.set(capability=61)
    case = on_gpu("layers", "unsupported")
    assert "no kernels" in case.reason and "TORCH_BACKEND=cu126" in case.hint


def test_a_model_on_another_card_is_refused_and_one_on_two_is_counted_whole(on_gpu, null_gpu):
    null_gpu.set(cards=2)
    elsewhere = on_gpu("placed", "unsupported", device="cuda:1", options={"cards": ["cuda:0"]})
    assert elsewhere.reason == "The model is on cuda:0, not cuda:1."
    split = on_gpu("placed", device="cuda:1", options={"cards": ["cuda:0", "cuda:1"]})
    assert "other_cards" in [warning.code for warning in split.warnings]
    assert split.memory.device_allocated_bytes // 2**20 == 128
