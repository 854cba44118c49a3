"""Counts and output checks of models that are not plain, dense and real, or not all in torch."""

import importlib.util
from pathlib import Path

import pytest
from doubles.profiles import QUICK, codes, sound

pytestmark = pytest.mark.usefixtures("cached_peaks")
slow = pytest.mark.slow
needs_torchao = pytest.mark.skipif(
    not importlib.util.find_spec("torchao"), reason="torchao is not installed"
)
NETS = Path(__file__).parent / "odd_torch_nets.py"
MATRICES, BIASES = 2 * 32 * 64, 64 + 32  # of `feed_forward`


def slowly(*values):
    return [pytest.param(value, marks=slow) for value in values]


@pytest.fixture
def odd(measure):
    def odd(name, mode="inference", **options):
        keys = {"options": options} if options else {}
        return measure(model=f"{NETS}:{name}", mode=mode, **QUICK | keys)

    return odd


@pytest.fixture
def verified(run):
    """The candidate, when two sets of options are compared."""

    def verified(name, *options):
        keys = {"compare": {"axis": "options", "max_time": 0.01}, "profile": {"verify": True}}
        return run(model=f"{NETS}:{name}", options=list(options), iterations=1, **keys).cases[1]

    return verified


@pytest.mark.parametrize(
    ("name", "parameters", "weights_bytes", "total"),
    [
        ("int8", 66_304, 68_608, 524_288),
        pytest.param("int8_in_a_function", 66_304, 68_608, 524_288, marks=slow),
        pytest.param("int8_lstm", 2400 + 160, 2400 + 4 * 160, 72_000, marks=slow),
        pytest.param("int8_convolutions", 180 + 6, 180 + 4 * 6, 2 * 36 * 180, marks=slow),
        ("complex_values", 512, 2048, 8192),
        ("sparse_weight", 8, 8 * (4 + 2 * 8), 2 * 8 * 4),
        pytest.param("sparse_rows", 8, 8 * (4 + 8) + 9 * 8, 2 * 8 * 4, marks=slow),
        pytest.param("sparse_input", 64, 256, 2 * 8 * 4, marks=slow),
        ("nested", 136, 544, 2 * 8 * 16 * 8),
        pytest.param("jagged", 136, 544, 2 * 8 * 16 * 8, marks=slow),
        ("packed", 512, 2048, 8960),
        pytest.param("shared_memory", 128, 256, 256, marks=slow),
        ("unlisted_layer", 90, 360, 160),
    ],
)
def test_what_is_stored_and_what_is_computed(odd, name, parameters, weights_bytes, total):
    case = sound(odd(name))
    assert (case.parameters, case.memory.weights_bytes) == (parameters, weights_bytes)
    assert (case.flops.total, case.flops.uncounted) == (total, [])


@slow
@pytest.mark.parametrize(
    ("name", "total"),
    [
        ("complex_values", 2 * 8192),
        ("nested", 2 * 2048),
        ("jagged", 2 * 2048),
        ("sparse_input", 2 * 64),
    ],
)
def test_such_models_train(odd, name, total):
    flops = sound(odd(name, "train")).flops
    assert (flops.total, flops.uncounted) == (total, [])


@pytest.mark.parametrize(
    ("form", "matrices_bytes"),
    [
        pytest.param("qint8", MATRICES, marks=slow),
        pytest.param("float16", 2 * MATRICES, marks=slow),
        ("subclass", MATRICES + 4 * BIASES),
        # A scale and a zero point for each row.
        pytest.param("torchao", MATRICES + 5 * BIASES, marks=[needs_torchao, slow]),
    ],
)
def test_a_quantised_model_has_its_stored_size_and_its_groups(measure, form, matrices_bytes):
    keys = {"model": f"{NETS}:feed_forward", "options": {"form": form}, "iterations": 1}
    unprofiled = measure(**keys)
    case = sound(measure(**keys, profile={"flops": True, "layers": True}))
    for one in (unprofiled, case):
        assert one.parameters == MATRICES + BIASES
        assert one.memory.weights_bytes == matrices_bytes + 4 * BIASES
        assert one.memory.buffers_bytes is None
    assert case.flops.total == case.flops.groups["ffn_matmul"] == 2 * 4 * MATRICES
    assert case.breakdown.groups["ffn_matmul"].parameters >= MATRICES


@pytest.mark.parametrize(
    "forms",
    [
        ("plain", "subclass"),
        pytest.param(("qint8", "plain"), marks=slow),
        pytest.param(("plain", "torchao"), marks=[needs_torchao, slow]),
    ],
)
def test_a_quantised_model_is_verified_with_the_error_of_its_rounding(verified, forms):
    case = verified("feed_forward", *({"form": form} for form in forms))
    assert 1e-3 < case.output_error < 5e-2
    assert not codes(case) & {"output_differs", "not_verified"}


@slow
def test_quantised_weights_from_another_seed_are_not_blamed_on_the_model(verified):
    case = verified("feed_forward", {"seed": 1}, {"form": "subclass", "seed": 2})
    assert case.output_error is None
    assert "same seed" in "".join(warning.message for warning in case.warnings)


@slow
def test_the_imaginary_part_of_an_output_is_checked(verified):
    assert verified("complex_values", {"turn": 1}, {"turn": -1}).output_error > 1


@slow
@pytest.mark.parametrize(
    ("name", "layouts"),
    [("sparse_weight", ("sparse_coo", "sparse_csr")), ("nested", ("strided", "jagged"))],
)
def test_two_layouts_of_one_model_agree(verified, name, layouts):
    assert verified(name, *({"layout": layout} for layout in layouts)).output_error < 1e-6


@pytest.mark.parametrize("where", ["buffer", *slowly("attribute", "closure")])
def test_weights_that_are_not_parameters_are_the_models_own(odd, where):
    case = sound(odd("held_weights", where=where))
    assert (case.memory.weights_bytes, case.memory.buffers_bytes) == (None, 4 * 100 * 50)
    assert case.memory.tensor_bytes > 4 * 100 * 50
    assert (case.parameters, case.flops.groups["linear"]) == (None, 2 * 2 * 100 * 50)


@pytest.mark.parametrize(
    ("form", "total"),
    [("losses", 103_424), ("arrays", 103_424), pytest.param("shown", 52_224, marks=slow)],
)
def test_training_follows_every_loss_or_else_every_output(odd, form, total):
    assert sound(odd("heads", "train", form=form)).flops.total == total


@pytest.mark.parametrize("how", ["function", *slowly("module", "arrays", "pointer", "solver")])
def test_work_that_cannot_be_seen_is_unknown_and_not_zero(odd, how):
    case = odd("outside", how=how)
    assert case.status == "ok"
    assert (case.flops, case.parameters, case.roofline, case.layers) == (None, None, None, [])
    assert case.memory.overhead_bytes is None
    named = [warning.message for warning in case.warnings if warning.code == "profile_failed"]
    assert ["_linalg_solve_ex" in message for message in named] == [True] * (how == "solver")


@pytest.mark.parametrize(
    ("how", "total", "is_whole"),
    [
        ("partly", 256, False),
        pytest.param("kernel", 256, False, marks=slow),
        pytest.param("returned", 256, True, marks=slow),
        ("nothing", 0, True),
    ],
)
def test_a_count_says_whether_some_work_was_done_elsewhere(odd, how, total, is_whole):
    flops = sound(odd("outside", how=how)).flops
    assert (flops.total, not flops.uncounted) == (total, is_whole)


def test_fourier_transforms(odd):
    flops = sound(odd("fourier")).flops
    assert flops.total == flops.groups["fft"] == 2 * 2.5 * 64 * 4 + 5 * 64 * 6
    assert flops.uncounted == []


@slow
@pytest.mark.parametrize(("mode", "passes"), [("inference", 1), ("train", 2)])
def test_a_deformable_convolution(odd, mode, passes):
    flops = sound(odd("deformable", mode)).flops
    assert flops.total == flops.groups["conv"] == passes * 2 * 4 * 36 * 27
    assert flops.uncounted == []


@pytest.mark.parametrize("coin", ["torch", *slowly("python")])
def test_layers_that_are_dropped_at_random_count_by_their_chance(odd, coin):
    case = sound(odd("layer_drop", "train", chance=0.5, coin=coin))
    steps = case.flops.mean_of_steps
    assert "random_work" in codes(case)
    # One layer always runs, and the number of the other eight has a deviation of the root of 2.
    assert case.flops.total / (3 * 128) == pytest.approx(5, abs=4 * (2 / steps) ** 0.5)
    assert any(0 < layer.flops < 3 * 128 for layer in case.layers[3:])


def test_a_chance_of_zero_gives_an_exact_count(odd):
    case = sound(odd("layer_drop", "train", chance=0.0))
    assert (case.flops.total, case.flops.mean_of_steps) == (9 * 3 * 128, None)
    assert "random_work" not in codes(case)
