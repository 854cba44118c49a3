"""Devices and compilation are as the case says, or the case is unsupported."""

import pytest
from tf_cases import SMALL, order

from benchtui.measuring.processes.local_machine import LocalMachine
from benchtui.measuring.runner import run_preset

pytestmark = pytest.mark.tensorflow

DENSE = """
    import keras, tensorflow as tf

    def build(batch_size):
        return keras.layers.Dense(2), tf.ones((batch_size, 3))
"""


def test_a_step_runs_under_a_distribution_strategy(probe, write_builder):
    axes = {"device": "tpu", "mode": "train", "optimizer": "adamw"}
    model = write_builder(DENSE)
    outcome = probe("run_under_strategy", order(model, execution="xla", **axes))
    assert [output.shape for output in outcome.outputs] == [()]
    assert outcome.findings.setup.recompiles == 0


def test_a_tpu_runs_only_what_xla_compiled(measure):
    case = measure(model="bert-tiny", framework="tensorflow", device="tpu", execution="graph")
    assert "only programs compiled by XLA" in case.reason


def test_a_cache_that_xla_did_not_add_to_is_warm(probe, write_builder, tmp_path):
    case = order(write_builder(DENSE), execution="xla")
    flags = f"--tf_xla_persistent_cache_directory={tmp_path}"
    assert probe("run_with_xla_flags", case, flags).findings.setup.compile_cache == "warm"


@pytest.mark.slow
def test_a_persistent_xla_cache_is_reported(make_preset, write_builder, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_XLA_FLAGS", f"--tf_xla_persistent_cache_directory={tmp_path / 'cache'}")
    preset = make_preset(model=write_builder(DENSE), framework="tensorflow", execution="xla")
    with LocalMachine() as machine:  # whose template starts with these flags
        sessions = [run_preset(preset, machine=machine) for _ in range(2)]
    assert [session.cases[0].setup.compile_cache for session in sessions] == ["cold", "warm"]


def test_a_graph_is_not_left_to_automatic_xla(probe, write_builder):
    case = order(write_builder(DENSE), execution="graph")
    assert "auto_jit" in probe("run_with_xla_flags", case, "--tf_xla_auto_jit=2").refusal


@pytest.mark.gpu
@pytest.mark.parametrize("execution", ["eager", "graph", "xla"])
@pytest.mark.parametrize("mode", ["inference", "train", "generate"])
def test_a_gpu_reports_its_own_memory(in_worker, measure, mode, execution):
    if "cuda:0" not in in_worker("tensorflow", "runtimes.probes:devices", "tensorflow"):
        pytest.skip("this TensorFlow lacks its CUDA libraries")
    axes = {"mode": mode, "execution": execution, "options": SMALL["gpt2-tiny"]}
    result = measure(model="gpt2-tiny", framework="tensorflow", device="cuda", **axes)
    assert result.status == "ok", result.reason
    assert result.config["device"] == "cuda:0"
    assert result.device_name
    assert result.memory.device_allocated_bytes >= result.memory.weights_bytes
