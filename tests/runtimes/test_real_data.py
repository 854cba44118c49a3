"""A case on the user's own data, in each runtime."""

import json
from pathlib import Path
from statistics import fmean

import pytest
from runtimes.entries import each
from small_data import LENGTHS, clips, images, text_model, texts

from benchtui.errors import InputError
from benchtui.results.comparison.matching import compare_sessions

REAL_TOKENS = 2 * fmean(LENGTHS)  # in a batch of 2
PADDED = {"longest": [9, 12, 5, 20], "sorted": [3, 5, 9, 20], "max": [20] * 4}


@pytest.fixture
def on_texts(measure, tmp_path):
    def on_texts(model_type="bert", status="ok", **keys):
        usual = {"data": texts(tmp_path), "batch_size": 2, "iterations": 4}
        case = measure(model=text_model(tmp_path, model_type), **usual | keys)
        assert case.status == status, f"{case.reason}\n{case.log}"
        return case

    return on_texts


def codes(case):
    return {warning.code for warning in case.warnings}


def tokens_in_a_step(case):
    return case.throughput.tokens_per_s * case.latency.mean_s


@pytest.mark.parametrize("padding", PADDED)
def test_only_real_tokens_count_and_the_padding_is_shown(on_texts, padding):
    case, padded = on_texts(padding=padding), PADDED[padding]
    assert tokens_in_a_step(case) == pytest.approx(REAL_TOKENS)
    assert case.data.padding_share == pytest.approx(1 - sum(LENGTHS) / (2 * sum(padded)))
    assert case.config["sequence_length"] == 20
    assert (case.data.items, case.data.shortest, case.data.longest) == (8, 2, 20)
    bands = [band.longest for band in case.data.by_length]
    assert bands == ([] if padding == "max" else sorted(padded))


@each()
@pytest.mark.parametrize(
    ("model_type", "mode"),
    [
        ("bert", "inference"),
        ("bert", "train"),
        ("llama", "generate"),
        pytest.param("llama", "train", marks=pytest.mark.slow),
        pytest.param("t5", "train", marks=pytest.mark.slow),
        pytest.param("t5", "generate", marks=pytest.mark.slow),
    ],
)
def test_each_mode_runs_every_batch(on_texts, framework, model_type, mode):
    case = on_texts(model_type, framework=framework, mode=mode, new_tokens=3)
    assert [band.longest for band in case.data.by_length] == sorted(PADDED["longest"])
    assert not codes(case) & {"non_finite", "generic_loss"}
    if mode != "generate":
        assert tokens_in_a_step(case) == pytest.approx(REAL_TOKENS)
        return
    made = case.generation
    assert tokens_in_a_step(case) == pytest.approx(6)
    prefill_s, token_s = fmean(made.first_token_samples_s[0]), fmean(made.per_token_samples_s[0])
    assert made.prefill_tokens_per_s == pytest.approx(REAL_TOKENS / prefill_s)
    assert made.decode_tokens_per_s == pytest.approx(2 / token_s)
    if model_type == "llama":
        # Keys and values, of one head of 8 floats. A dynamic cache lacks the last token's.
        assert case.memory.cache_token_bytes == 2 * 8 * 4
        assert case.memory.cache_bytes == 2 * 64 * (23 if case.config["cache"] == "static" else 22)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("framework", "execution", "mode"),
    [
        ("torch", "compile", "inference"),
        ("torch", "export", "train"),
        pytest.param("tensorflow", "xla", "inference", marks=pytest.mark.tensorflow),
    ],
)
def test_no_new_shape_is_compiled_inside_the_clock(on_texts, framework, execution, mode):
    case = on_texts(framework=framework, execution=execution, mode=mode)
    # A compile takes a thousand times as long as a step of this model.
    assert case.latency.max_s < case.setup.compile_s / 10


def test_ranks_share_out_the_batches(on_texts):
    case = on_texts(mode="train", workers=2)
    assert tokens_in_a_step(case) == pytest.approx(2 * REAL_TOKENS)


def test_a_text_is_cut_to_the_positions_and_that_is_said(on_texts, tmp_path):
    (other := tmp_path / "other").mkdir()
    case = on_texts(data=texts(other, [4, 40]))
    assert (case.config["sequence_length"], case.data.truncated) == (24, 1)
    assert tokens_in_a_step(case) == pytest.approx(28)
    assert "data_truncated" in codes(case)


def test_a_batch_is_always_full(on_texts):
    case = on_texts(batch_size=16)
    assert tokens_in_a_step(case) == pytest.approx(16 * fmean(LENGTHS))
    assert "data_repeated" in codes(case)


def test_the_flops_are_marked_as_one_batchs(on_texts, cached_peaks):
    flops = on_texts(profile={"flops": True}).flops
    plain = on_texts(data="random", sequence_length=12, profile={"flops": True}).flops
    assert (flops.at_length, flops.total) == (12, plain.total)


def test_pairs_are_joined(on_texts, tmp_path):
    (tmp_path / "pairs.csv").write_text("q,p\nw1 w2,w3 w4 w5\nw1 w9,w3 w4 w5 w6\n")
    case = on_texts(data="pairs.csv", data_column=[["q", "p"]])
    assert (case.config["data_column"], case.data.longest) == ("q,p", 6)


def test_the_session_has_the_hash_and_no_content(run, tmp_path):
    keys = {"model": text_model(tmp_path), "data": texts(tmp_path), "processes": 2}
    before = run(output=tmp_path / "s.json", **keys)
    assert "w1 w2" not in (tmp_path / "s.json").read_text()
    texts(tmp_path, [2, 20])
    found = compare_sessions(before, run(**keys))
    assert [one.name for one in found.differences] == [keys["data"]]
    (comparison,) = found.comparisons
    assert comparison.verdict == "unclear" and "other work" in comparison.note


def test_a_bad_row_stops_the_run_before_it_starts(run, tmp_path):
    (tmp_path / "bad.jsonl").write_text('"w1 w2"\n{')
    with pytest.raises(InputError, match=r"bad\.jsonl:2"):
        run(model=text_model(tmp_path), data="bad.jsonl", output=tmp_path / "s.json")
    assert not (tmp_path / "s.json").exists()


def test_a_model_without_a_tokenizer_is_refused(measure, tmp_path):
    model = text_model(tmp_path)
    for file in (tmp_path / "bert").glob("tokenizer*"):
        file.unlink()
    assert "no tokenizer" in measure(model=model, data=texts(tmp_path)).reason


@pytest.mark.parametrize(
    "keys",
    [
        {"model": "resnet18", "mode": "train"},
        pytest.param(
            {"model": "resnet18", "framework": "tf"},
            marks=[pytest.mark.tensorflow, pytest.mark.slow],
        ),
        pytest.param(
            {"model": "keras:MobileNet"}, marks=[pytest.mark.tensorflow, pytest.mark.slow]
        ),
    ],
    ids=str,
)
def test_images_are_made_the_size_of_the_label(measure, tmp_path, keys):
    case = measure(data=images(tmp_path), image_size="32x48", batch_size=2, **keys)
    assert case.status == "ok", case.reason
    assert (case.data.items, case.data.longest) == (3, 32 * 48)
    assert "padding" not in case.config


def test_an_unreadable_image_is_named(measure, tmp_path):
    Path(folder := images(tmp_path), "1.png").write_text("no image")
    case = measure(model="resnet18", data=folder)
    assert case.status == "failed" and "1.png cannot be read" in case.reason
    assert "Traceback" not in (case.log or "")


def test_data_of_another_kind_is_unsupported(on_texts, tmp_path):
    assert "holds images" in on_texts(status="unsupported", data=images(tmp_path)).reason


@pytest.mark.parametrize(("padding", "share"), [("longest", 0), ("max", 1 / 3)])
def test_audio_has_its_duration_and_real_time_factor(on_texts, tmp_path, padding, share):
    keys = {"batch_size": 1, "iterations": 3, "mode": "train", "padding": padding}
    case = on_texts("wav2vec2", data=clips(tmp_path), **keys)
    assert case.audio.duration_s == pytest.approx(2)
    assert case.audio.real_time_factor == pytest.approx(case.latency.mean_s / 2)
    assert case.data.padding_share == pytest.approx(share)
    assert case.throughput.tokens_per_s is None
    assert not codes(case) & {"non_finite", "generic_loss"}


def test_a_builder_gets_the_path_of_its_data(measure, write_builder, tmp_path):
    model = write_builder(
        """
        import json, pathlib
        def build(data):
            assert json.loads(pathlib.Path(data).read_text()) == 7
            return (lambda: None), ()
        """
    )
    (tmp_path / "own.bin").write_text(json.dumps(7))
    assert len(measure(model=model, data="own.bin").data.hash) == 12


def test_a_target_longer_than_its_source_is_not_cut(on_texts, tmp_path):
    (tmp_path / "pairs.csv").write_text("q,a\nw1 w2,w3 w4 w5 w6 w7\nw1 w9,w3 w4\n")
    case = on_texts("t5", data="pairs.csv", data_column="q,a")
    assert (case.config["sequence_length"], case.data.truncated) == (5, 0)


def test_sorted_batches_of_a_sample_are_padded_as_those_of_all_would_be(on_texts, tmp_path):
    (other := tmp_path / "other").mkdir()
    data = texts(other, [1 + number % 20 for number in range(100_000)])
    case = on_texts(data=data, padding="sorted", batch_size=1024, iterations=1)
    assert case.data.padding_share < 0.05  # four batches of the sample would have 19%
