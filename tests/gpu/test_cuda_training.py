"""The ways to train on a GPU, and estimates against its allocator."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.gpu

NETS = Path(__file__).parents[1] / "training/training_nets.py"
LLAMA = {"model": "llama-tiny", "mode": "train", "optimizer": "adamw", "batch_size": 16}


@pytest.mark.parametrize(
    "keys",
    [
        {"precision": "amp-fp16", "accumulation": 2},
        {"precision": "bf16", "adapter": "lora", "checkpointing": True, "quantization": "none"},
        {"mode": "generate", "precision": "fp16", "new_tokens": 5, "batch_size": 256},
        {"model": "timm:resnet18", "memory_format": "channels_last", "batch_size": 64},
    ],
    ids=str,
)
def test_an_estimate_is_near_the_allocators_peak(on_gpu, keys, null_gpu):
    measured = on_gpu(**LLAMA | keys).memory.device_allocated_bytes
    case = on_gpu(**LLAMA | keys, status="estimated", fit={"memory": "1MiB"})
    # An estimate leaves workspaces to its allowance. On Hopper, cuBLAS takes 32 MiB for each pass.
    workspaces = 0 if null_gpu else 2 * 32 * 2**20
    assert 0.9 * measured - workspaces <= case.estimate.peak_bytes <= 1.1 * measured


def test_the_card_at_hand_is_the_room(on_gpu):
    found = on_gpu("layers", "estimated", fit={}, device="auto").estimate
    assert found.fits and found.limit_of != "this machine"


def test_gradients_pass_through_a_quantised_base(on_gpu):
    keys = {"mode": "train", "adapter": "lora", "precision": "bf16", "batch_size": 8}
    case = on_gpu(f"{NETS}:blocks", quantization="int4-weights", **keys)
    assert case.quantized.working_share > 0.8 and case.training.parameters == 6 * 2 * 16 * 256


def test_a_builders_own_step_runs_on_the_card(on_gpu):
    case = on_gpu(f"{NETS}:own_step", mode="train", batch_size=8, profile={"layers": True})
    assert min(case.breakdown.backward_s, case.breakdown.optimizer_s) > 0


@pytest.mark.null_gpu
def test_fsdp_holds_a_share_on_each_card(on_gpu, null_gpu):
    null_gpu.set(cards=2)
    keys = LLAMA | {"workers": 2, "parallelism": "fsdp", "batch_size": 1}
    case, estimated = on_gpu(**keys), on_gpu(**keys, status="estimated", fit={"memory": "1MiB"})
    for rank in case.parallel.ranks:
        assert rank.optimizer_bytes == pytest.approx(4 * case.parameters, rel=0.01)
        assert estimated.estimate.peak_bytes == pytest.approx(rank.device_allocated_bytes, rel=0.15)
