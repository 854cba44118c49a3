"""Time and memory by layer and by line, and the trace."""

import pytest
from doubles.profiles import check_parts, read_trace, row, sound

pytestmark = [pytest.mark.tensorflow, pytest.mark.usefixtures("cached_peaks")]

NET = """\
import time, keras, tensorflow as tf

class Sleepy(keras.Layer):
    def call(self, x):
        time.sleep(0.02)
        return tf.tile(x, (1, 1000))

def build():
    first = keras.layers.Dense(16, use_bias=False, name="first")
    return keras.Sequential([first, Sleepy(name="sleepy")]), tf.ones((4, 8))
"""


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_layers_lines_and_trace_of_a_training_step(run, write_builder, tmp_path, in_worker, device):
    if device == "cuda" and "cuda:0" not in in_worker(
        "tensorflow", "runtimes.probes:devices", "tensorflow"
    ):
        pytest.skip("this TensorFlow lacks its CUDA libraries")
    (case,) = run(
        output=tmp_path / "out.json",
        model=write_builder(NET),
        framework="tensorflow",
        device=device,
        mode="train",
        optimizer="sgd",
        profile=dict.fromkeys(("flops", "layers", "lines", "trace"), True),
    ).cases
    check_parts(sound(case))
    assert case.breakdown.execution.startswith("eager")
    assert case.breakdown.optimizer_s > 0
    assert row(case, "sleepy").forward_s >= 0.02
    assert row(case, "first").backward_s > 0
    assert row(case, "first").flops == 2 * (2 * 4 * 8 * 16)
    # The graph does not sleep, so the eager step is far slower.
    assert "profile_overhead" in [warning.code for warning in case.warnings]

    (line,) = case.lines
    assert (line.file, line.line, line.calls) == ("nets0.py", 6, 1)
    assert (line.source, line.allocated_bytes) == ("return tf.tile(x, (1, 1000))", 4 * 4 * 16_000)

    spans = read_trace(tmp_path / case.trace)
    assert spans.count("step") >= 1
    assert any("MatMul" in name for name in spans)
    assert str(tmp_path.parent) not in (tmp_path / case.trace).read_text()
