"""Counts and output checks of models that are not plain, dense and real, or not all TensorFlow."""

from pathlib import Path

import pytest
from doubles.profiles import QUICK, codes, sound

pytestmark = [pytest.mark.tensorflow, pytest.mark.usefixtures("cached_peaks")]
slow = pytest.mark.slow
NETS = Path(__file__).parent / "odd_tf_nets.py"
MATRICES, BIASES = 2 * 32 * 64, 64 + 32  # of `feed_forward`


@pytest.fixture
def odd(measure):
    def odd(name, mode="inference", execution="eager", **options):
        keys = {"framework": "tensorflow", "mode": mode, "execution": execution}
        keys |= {"options": options} if options else {}
        return measure(model=f"{NETS}:{name}", **QUICK | keys)

    return odd


@pytest.mark.parametrize(
    ("name", "parameters", "weights_bytes", "total"),
    [
        ("complex_values", 512, 2048, 8192),
        pytest.param("sparse_input", 64, 256, 2 * 8 * 4, marks=slow),
        pytest.param("ragged", 128, 512, 2 * 8 * 16 * 8, marks=slow),
    ],
)
@pytest.mark.parametrize(
    ("mode", "passes"), [("inference", 1), pytest.param("train", 2, marks=slow)]
)
def test_what_is_stored_and_computed(odd, name, parameters, weights_bytes, total, mode, passes):
    case = sound(odd(name, mode))
    assert (case.parameters, case.memory.weights_bytes) == (parameters, weights_bytes)
    assert (case.flops.total, case.flops.uncounted) == (passes * total, [])


@pytest.mark.parametrize(
    ("form", "matrices_bytes"),
    [
        ("int8", MATRICES + 4 * BIASES),
        # A scale and a zero point for each column, and each row's group.
        pytest.param("int4", MATRICES // 2 + 5 * BIASES + 4 * (32 + 64), marks=slow),
    ],
)
def test_a_quantised_model_has_its_parameters_and_its_stored_size(odd, form, matrices_bytes):
    case = sound(odd("feed_forward", form=form))
    assert case.parameters == MATRICES + BIASES
    assert case.memory.weights_bytes == matrices_bytes + 4 * BIASES
    assert case.flops.total == 2 * 4 * MATRICES


@slow
@pytest.mark.parametrize(
    ("name", "options", "errors"),
    [
        ("feed_forward", [{"form": "plain"}, {"form": "int8"}], (1e-3, 5e-2)),
        ("sparse_input", [{"tag": 1}, {"tag": 2}], (0, 0)),
    ],
)
def test_such_models_are_verified(run, name, options, errors):
    keys = {"compare": {"axis": "options", "max_time": 0.01}, "profile": {"verify": True}}
    keys |= {"framework": "tensorflow", "execution": "eager", "iterations": 1}
    _, case = run(model=f"{NETS}:{name}", options=options, **keys).cases
    assert not codes(case) & {"output_differs", "not_verified"}, case.warnings
    assert errors[0] <= case.output_error <= errors[1]


@pytest.mark.parametrize("where", ["variable", pytest.param("constant", marks=slow)])
def test_weights_that_are_not_parameters_are_the_models_own(odd, where):
    memory = sound(odd("held_weights", where=where)).memory
    assert (memory.weights_bytes, memory.buffers_bytes) == (None, 4 * 100 * 50)


@pytest.mark.parametrize(
    "form", ["losses", pytest.param("arrays", marks=slow), pytest.param("added", marks=slow)]
)
@pytest.mark.parametrize("execution", ["eager", pytest.param("graph", marks=slow)])
def test_training_follows_every_loss_or_else_every_output(odd, form, execution):
    assert sound(odd("heads", "train", execution, form=form)).flops.total == 103_424


@pytest.mark.parametrize("how", [pytest.param("graph", marks=slow), "eager"])
def test_work_that_cannot_be_seen_is_unknown_and_not_zero(odd, how):
    case = odd("outside", execution=how, how=how)
    assert (case.status, case.flops, case.parameters) == ("ok", None, None)


@slow
def test_a_count_says_that_some_work_was_done_elsewhere(odd):
    flops = sound(odd("outside", how="partly")).flops
    assert (flops.total, flops.uncounted) == (64, ["work outside the framework"])


@slow
def test_fourier_transforms(odd):
    flops = sound(odd("fourier")).flops
    assert flops.total == flops.groups["fft"] == 2 * 2.5 * 64 * 4 + 5 * 64 * 6
    assert flops.uncounted == []


@slow
def test_layers_that_are_dropped_at_random_count_by_their_chance(odd):
    case = sound(odd("layer_drop", execution="graph"))
    assert "random_work" in codes(case)
    deviation = (2 / case.flops.mean_of_steps) ** 0.5
    assert case.flops.total / 128 == pytest.approx(4, abs=4 * deviation)
