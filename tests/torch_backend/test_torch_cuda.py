"""The CUDA path. These run only where there is a GPU."""

import pytest

pytestmark = pytest.mark.gpu

MATMUL = """
import torch

def build(side=4096, scratch=0):
    a = torch.randn(side, side, device="cuda")

    def step(x):
        torch.empty(scratch, dtype=torch.uint8, device="cuda")
        return a @ x

    return step, a.clone()
"""


def test_wall_time_covers_the_time_on_the_device(measure, write_builder):
    case = measure(model=write_builder(MATMUL), device="cuda", warmup=3, iterations=10)
    assert case.config["device"] == "cuda:0"
    assert 0 < case.latency.device_median_s < 1.5 * case.latency.median_s


def test_memory_that_lives_inside_a_step_is_in_the_peak(measure, write_builder):
    options = {"side": 8, "scratch": 400_000_000}
    memory = measure(model=write_builder(MATMUL), device="cuda", options=options).memory
    assert memory.device_allocated_bytes >= 400_000_000
    assert memory.device_reserved_bytes >= memory.device_allocated_bytes


def test_running_out_of_gpu_memory_is_a_status(measure, write_builder):
    case = measure(model=write_builder(MATMUL), device="cuda", options={"scratch": 2**42})
    assert case.status == "out_of_memory"


def test_live_readings_come_from_the_card(run):
    seen = []
    session = run(model="bert-tiny", device="auto", mode="train", on_event=seen.append)
    assert session.cases[0].device_name
    assert any(event.gpu.total_bytes for event in seen if getattr(event, "gpu", None))


@pytest.mark.parametrize("execution", ["eager", "compile-reduce-overhead"])
def test_generation_on_the_gpu(measure, execution):
    keys = {"mode": "generate", "cache": "static", "precision": "fp16", "warmup": 3}
    case = measure(model="llama-tiny", device="cuda", execution=execution, **keys)
    assert case.status == "ok", case.log
    assert case.generation.per_token_s > 0
