"""What every runtime for ONNX graphs must do, seen through the real engine."""

from pathlib import Path
from statistics import fmean

import pytest
from small_data import LENGTHS, text_model, texts

from benchtui.spec.runtimes import RUNTIMES
from benchtui.system.interpreters import NO_TELEMETRY
from benchtui.system.limits import usable_cores
from benchtui.view.export.formats import FORMATS
from benchtui.view.html.render import session_page

pytestmark = pytest.mark.usefixtures("cached_peaks")

NETS = Path(__file__).with_name("conversion_nets.py")
PRODUCTS = 64 * 512 + 512 * 16
PARAMETERS = PRODUCTS + 512 + 16
each = pytest.mark.parametrize("framework", [n for n, one in RUNTIMES.items() if one.runs_graphs])


@pytest.fixture
def net(measure, framework):
    def net(name, status="ok", **keys):
        case = measure(**{"model": f"{NETS}:{name}", "framework": framework} | keys)
        assert case.status == status, f"{case.reason}\n{case.log}"
        return case

    return net


def codes(case):
    return {warning.code for warning in case.warnings}


@each
def test_a_builder_is_converted_checked_and_counted_as_its_source(net):
    threads, profile = min(2, usable_cores()), {"flops": True, "layers": True}
    case = net("perceptron", batch_size=8, threads=threads, profile=profile)
    assert (case.ran_as.threads, case.ran_as.precision) == (threads, "fp32")
    assert case.output_error == case.output.error < 1e-5
    assert (case.output.agreement, case.output.inputs, case.output.differs) == (1, 8, False)
    assert case.conversion.convert_s > 0 and case.conversion.file_bytes > 4 * PARAMETERS
    assert (case.parameters, case.flops.total) == (PARAMETERS, 2 * 8 * PRODUCTS)
    times_s = {layer.name: layer.forward_s for layer in case.layers}
    assert times_s[""] >= times_s["0"] + times_s["2"] - 1e-9
    assert times_s["0"] > 0


@each
def test_a_layer_that_the_runtime_takes_apart_keeps_its_time(net):
    case = net("normalised", profile={"flops": True, "layers": True})
    times_s = {layer.name: layer.forward_s for layer in case.layers}
    assert times_s["0"] > 0
    assert times_s["0"] + times_s["1"] == pytest.approx(times_s[""])


@each
@pytest.mark.parametrize(
    ("quantization", "most_error"),
    [
        ("int8-static", 0.2),
        ("int4-weights", 0.2),
        pytest.param("int8-weights", 0.02, marks=pytest.mark.slow),
    ],
)
def test_a_quantised_model_is_smaller_and_near_its_original(net, quantization, most_error):
    case = net("perceptron", batch_size=8, quantization=quantization)
    assert 1e-4 < case.output.error < most_error
    assert case.quantized.working_share >= 0.8
    assert case.memory.weights_bytes < 0.4 * 4 * PARAMETERS
    assert "check_is_weak" in codes(case)
    is_static = quantization == "int8-static"
    assert ("random_calibration" in codes(case)) == is_static
    assert ("int8" in case.ran_as.precision) == is_static


@each
def test_dynamic_int8_computes_in_int8_or_says_why_not(measure, framework):
    keys = {"framework": framework, "quantization": "int8", "batch_size": 8}
    case = measure(model=f"{NETS}:perceptron", **keys)
    if framework == "openvino" and case.status == "unsupported":
        assert "VNNI" in case.hint
        return
    assert case.status == "ok", case.reason
    assert "int8" in case.ran_as.precision
    assert 1e-4 < case.output.error < 0.05


@pytest.mark.parametrize("framework", ["onnxruntime"])
def test_a_quantisation_that_reaches_nothing_gets_no_number(net):
    case = net("convolutions", "unsupported", quantization="int8")
    assert "0%" in case.reason and "int8-static" in case.hint


def test_a_conversion_that_changes_the_answers_wins_no_comparison(run):
    keys = {"framework": ["torch", "onnxruntime"], "batch_size": 4, "processes": 2}
    keys["profile"] = {"verify": True}
    session = run(
        model=f"{NETS}:two_faced", compare={"axis": "framework", "max_time": 0.01}, **keys
    )
    converted, (comparison,) = session.cases[1], session.comparisons
    assert converted.output.differs and "answers_changed" in codes(converted)
    assert (comparison.output_differs, comparison.verdict) == (True, "unclear")
    for report in (FORMATS["markdown"](session), session_page(session)):
        assert f"cos {converted.output.cosine_min:.3f}" in report and "too far off" in report
    assert session.records()[1]["output_cosine_min"] == converted.output.cosine_min


@pytest.mark.slow
def test_a_loaders_first_batch_is_not_compared_with_all_of_its_batches(run):
    keys = {
        "framework": ["torch", "onnxruntime"],
        "compare": {"axis": "framework", "max_time": 0.01},
    }
    (comparison,) = run(model=f"{NETS}:growing_batches", **keys).comparisons
    assert comparison.verdict == "unclear" and "other work" in comparison.note


@pytest.mark.parametrize("framework", ["onnxruntime"])
def test_a_model_that_cannot_be_exported_gets_the_exporters_reason(net):
    assert "torch.export cannot capture" in net("branching", "unsupported").reason


@pytest.mark.slow
@each
def test_a_library_model_runs_on_data_and_one_graph_serves_every_size(run, framework, tmp_path):
    keys = {"model": text_model(tmp_path), "framework": framework, "iterations": 4}
    on_data, *others = run(
        data=texts(tmp_path),
        batch_size=2,
        include=[{"data": "random", "batch_size": 3, "sequence_length": 7}],
        **keys,
    ).cases
    assert [case.status for case in (on_data, *others)] == ["ok", "ok"], on_data.reason
    tokens = on_data.throughput.tokens_per_s * on_data.latency.mean_s
    assert tokens == pytest.approx(2 * fmean(LENGTHS))
    assert (on_data.output.basis, others[0].output.basis) == ("data", "random")
    assert on_data.output.has_random_weights and on_data.output.error < 1e-4
    assert on_data.conversion.entry == others[0].conversion.entry


@pytest.mark.slow
@pytest.mark.tensorflow
@each
def test_a_keras_model_is_converted_too(measure, framework):
    case = measure(model="keras:MobileNetV3Small", framework=framework, image_size=32)
    assert case.status == "ok", case.reason
    assert "tf2onnx" in case.conversion.recipe and not case.output.differs


@each
@pytest.mark.parametrize("mode", ["train", "generate"])
def test_other_modes_are_refused_in_the_plan(measure, framework, mode):
    case = measure(model="gpt2-tiny", framework=framework, mode=mode)
    assert case.status == "unsupported" and f"cannot {mode}" in case.reason


@each
def test_an_absent_gpu_is_never_the_cpu(net):
    net("perceptron", "unsupported", device="cuda:63")


def test_no_worker_reports_its_use(measure, monkeypatch):
    from benchtui.system.interpreters import worker_environment

    for name in NO_TELEMETRY:
        monkeypatch.setenv(name, "0")
    names = ["ORT_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT", "NNCF_CI"]
    assert [worker_environment()[name] for name in names] == ["1"] * 3
    assert "set: 1 1 1" in measure(model=f"{NETS}:environment", options={"names": names}).log
