"""Data, loaders and generation on a GPU."""

from pathlib import Path
from statistics import fmean

import pytest
from small_data import LENGTHS, images, text_model, texts

pytestmark = pytest.mark.gpu

NETS = Path(__file__).parents[1] / "runtimes/nets/loader_nets.py"


@pytest.mark.parametrize("mode", ["inference", "train"])
def test_each_batch_of_texts_reaches_the_card(on_gpu, tmp_path, mode):
    keys = {"data": texts(tmp_path), "batch_size": 2, "iterations": 4, "precision": "bf16"}
    case = on_gpu(text_model(tmp_path), mode=mode, **keys)
    assert case.throughput.tokens_per_s * case.latency.mean_s == pytest.approx(2 * fmean(LENGTHS))
    assert len(case.data.by_length) == 4


def test_the_largest_batch_sets_the_memory_though_it_is_not_timed(on_gpu, tmp_path):
    keys = {"model": text_model(tmp_path, "llama"), "iterations": 1}
    data = on_gpu(data=texts(tmp_path, [2] * 400 + [60]), **keys)
    assert data.data.by_length[0].longest == 2
    assert (
        data.memory.device_allocated_bytes
        >= on_gpu(sequence_length=60, **keys).memory.device_allocated_bytes
    )


def test_images_reach_it_too(on_gpu, tmp_path):
    assert on_gpu("timm:resnet18", data=images(tmp_path), image_size=32).data.items == 3


def test_the_cache_is_weighed(on_gpu, tmp_path):
    keys = {"mode": "generate", "new_tokens": 3, "cache": "static", "precision": "fp16"}
    case = on_gpu(text_model(tmp_path, "llama"), data=texts(tmp_path), **keys)
    assert (case.memory.cache_token_bytes, case.memory.cache_bytes) == (32, 32 * 23)


def test_a_loaders_batches_and_labels_are_moved(on_gpu):
    case = on_gpu(f"{NETS}:torch_loader", mode="train", batch_size=4)
    assert 0 < case.data.wait_s < case.latency.mean_s


def test_a_builder_generates(on_gpu):
    case = on_gpu(f"{NETS}:torch_generator", mode="generate", sequence_length=4, new_tokens=3)
    assert 0 < case.generation.first_token_s < case.latency.median_s
