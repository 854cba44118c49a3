"""Devices, threads and compilation are as the case says, or the case is unsupported."""

import pytest
from tf_cases import SMALL, order, small

pytestmark = pytest.mark.tensorflow

DENSE = """
    import keras, tensorflow as tf

    def build(batch_size):
        return keras.layers.Dense(2), tf.ones((batch_size, 3))
"""


@pytest.mark.parametrize("device", ["cuda:99", "mps", "xpu", "tpu"])
def test_an_absent_device_is_never_the_cpu(probe, device):
    if device in probe("list_devices"):
        pytest.skip(f"this machine has {device}")
    refusal = probe("run", small("bert-tiny", device=device)).refusal
    assert refusal.startswith("unsupported: TensorFlow")
    assert f"{device.partition(':')[0]} device" in refusal


def test_auto_becomes_the_first_listed_device(probe, write_builder):
    devices = list(probe("list_devices"))
    outcome = probe("run", order(write_builder(DENSE), device="auto"))
    assert devices[-1] == "cpu"
    assert outcome.findings.resolved["device"] == devices[0]


def test_threads_are_set_and_fp32_has_no_tf32(probe, write_builder):
    settings = probe("settings", order(write_builder(DENSE), threads=3))
    assert settings == {"threads": 3, "parallel_operations": 1, "tf32": False}


def test_the_cpu_has_no_tf32(probe):
    assert "cpu has no TF32" in probe("run", small("bert-tiny", precision="tf32")).refusal


def test_a_step_runs_under_a_distribution_strategy(probe, write_builder):
    axes = {"device": "tpu", "mode": "train", "optimizer": "adamw"}
    model = write_builder(DENSE)
    outcome = probe("run_under_strategy", order(model, execution="xla", **axes))
    assert [output.shape for output in outcome.outputs] == [()]
    assert outcome.findings.setup["recompiles"] == 0
    refusal = probe("run_under_strategy", order(model, execution="graph", **axes)).refusal
    assert "only programs compiled by XLA" in refusal


def test_a_persistent_xla_cache_is_reported(probe, write_builder, tmp_path):
    case = order(write_builder(DENSE), execution="xla")
    flags = f"--tf_xla_persistent_cache_directory={tmp_path / 'cache'}"
    states = [probe("run_with_xla_flags", case, flags).findings.setup for _ in range(2)]
    assert [setup["compile_cache"] for setup in states] == ["cold", "warm"]


def test_a_graph_is_not_left_to_automatic_xla(probe, write_builder):
    case = order(write_builder(DENSE), execution="graph")
    assert "auto_jit" in probe("run_with_xla_flags", case, "--tf_xla_auto_jit=2").refusal


@pytest.mark.gpu
@pytest.mark.parametrize("execution", ["eager", "graph", "xla"])
@pytest.mark.parametrize("mode", ["inference", "train", "generate"])
def test_a_gpu_reports_its_own_memory(probe, measure, mode, execution):
    if "cuda:0" not in probe("list_devices"):
        pytest.skip("this TensorFlow lacks its CUDA libraries")
    axes = {"mode": mode, "execution": execution, "options": SMALL["gpt2-tiny"]}
    result = measure(model="gpt2-tiny", framework="tensorflow", device="cuda", **axes)
    assert result.status == "ok", result.reason
    assert result.config["device"] == "cuda:0"
    assert result.device_name
    assert result.memory.device_allocated_bytes >= result.memory.weights_bytes
