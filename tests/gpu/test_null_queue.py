"""Times on the null GPU, whose kernels take a set time after their launch has returned."""

import pytest

pytestmark = pytest.mark.null_gpu

TEN_PRODUCTS = {"side": 8, "count": 10}
KERNEL_S = 0.005


@pytest.fixture(autouse=True)
def slow_kernels(null_gpu):
    null_gpu.set(kernel_us=1e6 * KERNEL_S)


def test_a_step_lasts_until_its_kernels_have_ended(on_gpu):
    latency = on_gpu("products", options=TEN_PRODUCTS).latency
    assert min(latency.min_s, latency.device_median_s) >= 10 * KERNEL_S


def test_a_missing_wait_shows_as_a_wrong_number(on_gpu, null_gpu):
    null_gpu.set(kernel_us=100_000, sync_is_broken=True)
    assert on_gpu("products", options=TEN_PRODUCTS).latency.min_s < 0.5


def test_more_work_is_called_slower_in_a_paired_comparison(run, nets):
    options = [TEN_PRODUCTS, TEN_PRODUCTS | {"count": 20}]
    keys = {"iterations": "auto", "processes": "auto", "compare": {"axis": "options"}}
    (found,) = run(model=f"{nets}:products", device="cuda", options=options, **keys).comparisons
    assert (found.verdict, found.paired) == ("slower", True)
    assert found.ratio == pytest.approx(2, rel=0.2)


def test_the_first_token_and_the_rest_wait_for_their_kernels(on_gpu, null_gpu):
    null_gpu.set(kernel_us=500)
    case = on_gpu("llama-tiny", mode="generate", new_tokens=3, profile={"layers": True})
    tokens = case.generation
    kernels_s = case.breakdown.forward_s
    assert tokens.first_token_s + 2 * tokens.per_token_s >= 0.95 * kernels_s
    assert min(tokens.first_token_s, tokens.per_token_s) >= kernels_s / 4


def test_each_kernel_is_charged_to_its_layer_and_its_operator(on_gpu):
    case = on_gpu("layers", profile={"layers": True})
    in_kernels = {one.name: round(one.time_s / KERNEL_S, 2) for one in case.breakdown.operators}
    relu = next(layer for layer in case.layers if layer.kind == "ReLU")
    assert in_kernels.pop("relu") == round(relu.forward_s / KERNEL_S, 2) == 1
    assert list(in_kernels) == ["addmm"]
    assert case.breakdown.forward_s == pytest.approx((1 + in_kernels["addmm"]) * KERNEL_S, rel=0.01)


def test_without_the_profiler_there_are_no_layer_times_and_the_timing_stands(on_gpu, null_gpu):
    null_gpu.set(profiler_is_refused=True)
    case = on_gpu("layers", profile={"layers": True})
    assert case.breakdown is None
    assert any("did not see the step's kernels" in warning.message for warning in case.warnings)
