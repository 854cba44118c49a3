"""The figures of a check, against answers whose distance is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from doubles.orders import order_for

from benchtui.spec.refusal import Refusal
from benchtui.worker.conversion.agreement import check_answers


def checked(expected, found, name="logits", labels=None, **inputs):
    expected, found = np.array(expected, float), np.array(found, float)
    theirs, ours = ({"labels": np.array(one)} for one in labels) if labels else ({}, {})
    batch = {"x": np.zeros(len(expected))} | {key: np.array(one) for key, one in inputs.items()}
    samples = SimpleNamespace(
        for_check=lambda **_: [(batch, {name: expected} | theirs)],
        basis="data",
        has_random_weights=False,
        batches=[],
    )
    subject = SimpleNamespace(answers=lambda *_: {name: found} | ours)
    return check_answers(
        SimpleNamespace(config=order_for("bert-tiny", quantization="int8").config), subject, samples
    )


def test_one_bad_input_sets_the_cosine_and_lowers_the_agreement():
    output = checked([[3, 4], [1, 0]], [[3, 4], [0, 1]])
    assert (output.cosine_min, output.agreement, output.inputs) == (0, 0.5, 2)
    assert output.error == pytest.approx((2 / 26) ** 0.5)


def test_an_embedding_has_no_top_class():
    assert checked([[1, 2]], [[2, 1]], "last_hidden_state").agreement is None


def test_padding_is_left_out():
    output = checked([[[1, 2], [5, 1]]], [[[1, 2], [0, 9]]], attention_mask=[[1, 0]])
    assert (output.error, output.agreement) == (0, 1)


def test_a_mask_is_left_out_only_if_both_have_it():
    lowest = np.finfo("float32").min
    assert checked([[3, 4, lowest]], [[3, 4, -np.inf]]).error == 0
    assert checked([[3, 4, lowest]], [[3, 4, 0]]).error > 1
    assert checked([[lowest, lowest]], [[0, 0]]).error > 1


def test_an_answer_that_is_not_a_number_is_far_off():
    output = checked([[1, 2]], [[np.nan, 2]])
    assert output.error > 1e6 and output.cosine_min == 0


def test_scores_that_are_not_numbers_agree_with_nothing():
    broken = [np.nan, np.nan]
    assert checked([[2, 1]], [broken]).agreement == 0
    assert checked([broken, [1, 2], [2, 1]], [broken, [1, 2], [1, 2]]).agreement == 0.5
    with pytest.raises(Refusal, match="not finite"):
        checked([broken], [broken])


@pytest.mark.parametrize(
    ("expected", "found", "reason"),
    [([[1, 2]], [[1, 2, 3]], "the shape"), ([[0, 0]], [[0, 0]], "zero or not finite")],
)
def test_what_cannot_be_checked_does_not_pass(expected, found, reason):
    with pytest.raises(Refusal, match=reason):
        checked(expected, found, "hidden")


def test_labels_are_checked_beside_features():
    output = checked([[1, 2], [3, 4]], [[1, 2], [3, 4]], "features", labels=([5, 6], [5, 7]))
    assert (output.error, output.agreement, output.gives_choices) == (0, 0.5, True)


def test_a_constant_is_far_from_predictions_that_lie_near_it():
    assert checked([[10.1], [9.9]] * 4, [[10]] * 8, "price").error == pytest.approx(1)
