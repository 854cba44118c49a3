"""What needs the values that kernels compute, and so a real card."""

import doubles.null_gpu
import pytest

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(doubles.null_gpu.is_loaded(), reason="the null GPU computes nothing"),
]

WIDE = {"options": {"width": 1024}, "batch_size": 32}


def codes(case):
    return {warning.code for warning in case.warnings}


@pytest.fixture
def verified(run, nets):
    """The second case of a comparison along `axis`."""

    def verified(axis, model="layers", **keys):
        tables = {"compare": {"axis": axis, "max_time": 0.01}, "profile": {"verify": True}}
        _, case = run(**{"model": f"{nets}:{model}", "device": "cuda"} | keys | tables).cases
        assert case.status == "ok", f"{case.reason}\n{case.log}"
        return case

    return verified


@pytest.mark.parametrize(
    ("precision", "least", "most"),
    [("tf32", 1e-5, 2e-3), ("fp16", 1e-4, 2e-3), ("bf16", 1e-3, 2e-2)],
)
def test_verify_sees_the_rounding_of_a_precision_and_allows_it(verified, precision, least, most):
    case = verified("precision", precision=["fp32", precision], **WIDE)
    assert least < case.output_error < most
    assert "output_differs" not in codes(case)


def test_a_card_gives_the_answers_of_a_cpu(verified):
    assert verified("device", device=["cpu", "cuda"], **WIDE).output_error < 1e-5


def test_a_replayed_graph_gives_the_answers_of_eager_code(verified):
    case = verified("execution", execution=["eager", "compile-reduce-overhead"], **WIDE)
    assert case.output_error < 1e-5


def test_verify_finds_other_answers(verified):
    case = verified("options", "scaled", options=[{"factor": 1}, {"factor": 2}])
    assert "output_differs" in codes(case)


def test_an_overflow_of_fp16_is_a_warning(on_gpu):
    keys = {"options": {"factor": 1e6}, "batch_size": 8}
    assert "non_finite" in codes(on_gpu("scaled", precision="fp16", **keys))
    assert "non_finite" not in codes(on_gpu("scaled", precision="bf16", **keys))


@pytest.mark.parametrize(("factor", "is_skipped"), [(1e-3, False), (1e4, True)])
def test_an_update_that_overflows_is_reported(on_gpu, factor, is_skipped):
    keys = {"mode": "train", "precision": "amp-fp16", "optimizer": "adamw", "batch_size": 8}
    case = on_gpu("scaled", options={"factor": factor}, **keys)
    assert ("updates_skipped" in codes(case)) == is_skipped


@pytest.mark.parametrize(
    ("quantization", "precision", "most"),
    [("int8", "fp16", 0.05), ("int8-weights", "fp16", 0.05), ("int4-weights", "bf16", 0.2)],
)
def test_a_quantised_models_answers_are_near(on_gpu, quantization, precision, most):
    case = on_gpu("layers", quantization=quantization, precision=precision, **WIDE)
    assert 1e-3 < case.output.error < most


def test_a_package_runs_on_the_card_and_is_checked(on_gpu):
    case = on_gpu("layers", execution="aot", **WIDE)
    assert case.ran_as.provider.startswith("AOTInductor on cuda")
    assert case.output.error < 1e-5
    assert case.memory.device_allocated_bytes > 0
