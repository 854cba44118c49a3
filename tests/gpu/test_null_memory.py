"""A small card, and the ways in which it says that it is full."""

import os

import pytest
from doubles.null_gpu import CONTEXT_BYTES

pytestmark = pytest.mark.null_gpu

MIB = 2**20


def test_the_process_holds_the_pool_and_its_context(on_gpu, null_gpu):
    null_gpu.set(kernel_us=100_000)  # for NVML to be asked during the steps
    memory = on_gpu("products", options={"side": 8, "scratch": 200 * MIB}, iterations=12).memory
    assert memory.device_process_bytes == memory.device_reserved_bytes + CONTEXT_BYTES


@pytest.mark.parametrize("is_mig", [False, True])
def test_the_largest_batch_is_what_the_card_has_room_for(on_gpu, null_gpu, is_mig):
    null_gpu.set(memory_mib=600, is_mig=is_mig)
    null_gpu.add_tenant(os.getppid(), 200 * MIB)
    found = on_gpu("hungry", profile={"max_batch": True}).max_batch
    assert (found.confirmed, found.is_largest, found.limited_by) == (10, True, "device")
    assert found.predicted in (10, None)


@pytest.mark.parametrize(
    "message",
    [
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "cuDNN error: CUDNN_STATUS_ALLOC_FAILED",
        "cuFFT error: CUFFT_ALLOC_FAILED",
        'NVML_SUCCESS == r INTERNAL ASSERT FAILED at "c10/cuda/CUDACachingAllocator.cpp":1',
    ],
)
def test_a_library_that_finds_no_room_is_out_of_memory(on_gpu, message):
    on_gpu("raising", "out_of_memory", options={"message": message})


def test_another_error_of_cudnn_is_a_failure(on_gpu):
    on_gpu("raising", "failed", options={"message": "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR"})


def test_sides_that_do_not_fit_together_are_compared_apart(run, null_gpu, nets):
    null_gpu.set(memory_mib=500, kernel_us=2000)
    keys = {"iterations": "auto", "processes": 3, "compare": {"axis": "batch_size", "max_time": 1}}
    session = run(model=f"{nets}:hungry", device="cuda", batch_size=[8, 9], **keys)
    assert [case.status for case in session.cases] == ["ok", "ok"]
    assert "did not fit at once" in session.comparisons[0].note


@pytest.mark.parametrize("others_mib", [0, 400])
def test_a_card_that_another_process_has_filled_is_named(on_gpu, null_gpu, others_mib):
    null_gpu.set(memory_mib=600)
    if others_mib:
        null_gpu.add_tenant(os.getppid(), others_mib * MIB)
    hint = on_gpu("hungry", "out_of_memory", batch_size=20).hint
    assert ("Another process" in hint) == bool(others_mib)
