"""The `gpu-llm` preset, shortened."""

import tomllib
from pathlib import Path

import pytest

import benchtui

pytestmark = pytest.mark.null_gpu

PRESET = Path(__file__).parents[2] / "presets/gpu-llm.toml"
SHORTER = {"model": "llama-tiny", "options": {"num_hidden_layers": 1}, "sequence_length": 8}


def test_the_preset_compares_eager_decoding_with_cuda_graphs(null_gpu, tmp_path):
    preset = tomllib.loads(PRESET.read_text())
    preset["matrix"] |= SHORTER | {"batch_size": 1, "new_tokens": 16}
    preset |= {"measure": {"processes": 2, "iterations": 3, "warmup": 1}}
    preset["compare"]["max_time"] = 1
    session = benchtui.run(preset, output=tmp_path / "s.json")
    eager, graphed = session.cases
    assert graphed.status == "ok", graphed.log
    assert eager.flops.total == graphed.flops.total
    assert len(session.comparisons) == 1
    # In each process, torch records an empty graph for its pool, and then the model's.
    assert null_gpu.log().count("capture") == 2 * len(graphed.latency.samples_s)


def test_compiled_decoding_does_not_wait_for_each_token(on_gpu, null_gpu):
    def waits(execution, new_tokens):
        null_gpu.reset()
        keys = {"mode": "generate", "precision": "fp16", "cache": "static", "max_cache_length": 24}
        on_gpu(**SHORTER, **keys, execution=execution, new_tokens=new_tokens, iterations=2)
        # Compiling has waits of its own, and is over with the last capture.
        return "\n".join(null_gpu.log()).rpartition("capture")[2].count("stream sync")

    assert waits("eager", 12) > waits("eager", 6)
    assert waits("compile-reduce-overhead", 12) == waits("compile-reduce-overhead", 6)
