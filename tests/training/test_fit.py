"""Estimates, against sizes that can be worked out by hand, and how they are shown."""

import json
import math
from pathlib import Path

import pytest

import benchtui
from benchtui.measuring.plans.size_search import largest
from benchtui.results.session import store
from benchtui.view.export.formats import FORMATS
from benchtui.view.html.render import session_page

NETS = Path(__file__).with_name("training_nets.py")
WEIGHTS_BYTES, ROW_BYTES, GIB = 4 * 6 * 256**2, 4 * 256, 2**30
CONTEXT_BYTES = GIB
# 1.07 billion parameters, 64 heads of 64 in each of 4 layers.
LLAMA = {"hidden_size": 4096, "intermediate_size": 16384, "num_hidden_layers": 4, "vocab_size": 64}
LLAMA |= {"num_attention_heads": 64, "num_key_value_heads": 64, "max_position_embeddings": 4096}


@pytest.fixture
def fit(measure):
    def fit(model, status="estimated", memory="1MiB", **keys):
        name = f"{NETS}:{model}" if model.isidentifier() else model
        room = keys.pop("fit", {"memory": memory})
        case = measure(**{"model": name, "device": "auto", "fit": room} | keys)
        assert case.status == status, f"{case.reason}\n{case.log}"
        return case

    return fit


def test_the_largest_batch_is_the_last_that_fits_with_its_allowance(fit):
    case = fit("blocks", batch_size=4096, memory="1280MiB")
    found = case.estimate
    # The inputs, a block's input, and both sides of its Tanh.
    assert (found.weights_bytes, found.activations_bytes) == (WEIGHTS_BYTES, 4 * 4096 * ROW_BYTES)
    assert found.peak_bytes == found.weights_bytes + found.activations_bytes
    exact = (1.25 * GIB - CONTEXT_BYTES - WEIGHTS_BYTES) / (1.1 * 4 * ROW_BYTES)
    assert found.fits and 0.99 * exact <= found.largest_batch <= exact
    assert (case.config["device"], case.latency, case.memory) == ("cuda", None, None)


@pytest.mark.parametrize(("device", "copies"), [("cuda", 3), ("cpu", 2 + 2 / 6)])
def test_the_optimizer_is_the_one_that_the_device_would_use(fit, device, copies):
    found = fit("blocks", mode="train", optimizer="adamw", device=device).estimate
    assert found.gradients_bytes == WEIGHTS_BYTES
    assert found.optimizer_bytes == pytest.approx(copies * WEIGHTS_BYTES, rel=0.08)
    assert (found.fits, found.largest_batch) == (False, 0)


@pytest.mark.parametrize(("device", "share_bytes"), [("cuda", 2 * GIB), ("cpu", GIB)])
def test_ranks_have_a_card_each_and_share_a_host(fit, device, share_bytes):
    found = fit("blocks", mode="train", workers=2, device=device, memory="2GiB").estimate
    assert found.limit_bytes == share_bytes
    assert ("a rank's share" in found.limit_of) == (device == "cpu")


def test_a_size_that_the_user_gives_is_not_called_the_cards(fit):
    found = fit("blocks", fit={"gpu": "T4", "memory": "80GiB"}).estimate
    assert (found.limit_bytes, found.limit_of) == (80 * GIB, "your limit on T4")


def test_a_builders_own_step_is_estimated(fit):
    case = fit("own_step", mode="train")
    assert case.estimate.optimizer_bytes == pytest.approx(3 * WEIGHTS_BYTES, rel=0.01)


def test_a_step_is_followed_past_its_guard_and_up_to_its_update(fit):
    found = fit("guarded_step", mode="train").estimate
    assert found.peak_bytes == pytest.approx(5 * WEIGHTS_BYTES, rel=0.02)


def test_a_label_that_a_builder_does_not_keep_is_refused(fit):
    assert (
        "no effect"
        in fit("ignores_its_axes", "unsupported", mode="train", checkpointing=True).reason
    )
    assert "eagre" in fit("llama-tiny", "unsupported", attention="eagre").reason


def test_a_loaders_dataset_is_not_on_the_card(fit):
    case = fit("with_dataset", device="cuda:1")
    assert case.estimate.weights_bytes == WEIGHTS_BYTES
    assert case.estimate.peak_bytes < 1.1 * WEIGHTS_BYTES
    assert case.config["device"] == "cuda:1"


def test_a_generation_peaks_with_the_cache_of_its_last_token(fit):
    keys = {"mode": "generate", "sequence_length": 8, "new_tokens": 4000, "precision": "bf16"}
    case = fit("llama-tiny", options=LLAMA, batch_size=2, weights="random", **keys)
    assert case.estimate.weights_bytes == pytest.approx(2 * case.parameters, rel=1e-4)
    assert case.estimate.cache_bytes == pytest.approx(2 * 4007 * 4 * 2 * 4096 * 2, rel=0.15)
    assert case.config["new_tokens"] == 4000 and not case.warnings


@pytest.mark.slow
def test_a_context_ends_with_the_room_or_with_the_positions(fit):
    keys = {"options": LLAMA, "precision": "bf16", "batch_size": 8}
    longest = fit("llama-tiny", memory="4GiB", **keys).estimate.longest_context
    assert fit("llama-tiny", memory="4GiB", sequence_length=longest, **keys).estimate.fits
    longer = int(1.02 * longest)
    assert not fit("llama-tiny", memory="4GiB", sequence_length=longer, **keys).estimate.fits
    assert fit("llama-tiny", memory="80GiB", **keys).estimate.longest_context == 4096


@pytest.mark.slow
def test_each_remedy_fits_and_has_no_change_to_spare(fit):
    keys = {"options": LLAMA, "mode": "train", "optimizer": "adamw", "memory": "8GiB"}
    case = fit("llama-tiny", **keys)
    lora, ranks = case.estimate.remedies
    assert lora.changes == {"adapter": "lora", "adapter_rank": 16}
    assert ranks.changes["parallelism"] == "fsdp"
    sharded = fit("llama-tiny", **keys, **ranks.changes).estimate
    assert sharded.fits and sharded.peak_bytes == ranks.peak_bytes
    assert sharded.weights_bytes == pytest.approx(
        4 * case.parameters / ranks.changes["workers"], rel=0.01
    )


@pytest.mark.slow
def test_ddp_keeps_a_second_copy_of_the_gradients(fit):
    found = fit("blocks", mode="train", workers=8).estimate
    assert found.gradients_bytes == pytest.approx(2 * WEIGHTS_BYTES, rel=0.01)


@pytest.mark.parametrize("experts", ["grouped_mm", "eager"])
def test_a_mixture_of_experts_has_every_token_routed(fit, tmp_path, experts):
    sizes = {
        "hidden_size": 256,
        "intermediate_size": 4096,
        "num_hidden_layers": 1,
        "vocab_size": 64,
    }
    config = {"model_type": "mixtral", "experts_implementation": experts, **sizes}
    (tmp_path / "config.json").write_text(json.dumps(config))
    case = fit(f"hf:{tmp_path}", mode="train", batch_size=64)
    # Two experts for each token, each of which keeps at least its gate and its other half.
    assert case.estimate.activations_bytes > 64 * 128 * 2 * 2 * 4096 * 4


@pytest.mark.parametrize(
    ("step", "status", "said"),
    [
        ("x[x > 0]", "unsupported", "takes a size from its tensors' values"),
        ("x.numpy()", "unsupported", "NumPy"),
        ("x if x.sum() > 0 else -x", "estimated", "reads a tensor's value"),
        ("x.tolist()", "estimated", "reads a tensor's value"),
        ("x @ x", "failed", "RuntimeError"),
    ],
)
def test_a_step_that_needs_values_says_so(fit, write_builder, step, status, said):
    model = write_builder(
        f"import torch\ndef build(): return (lambda x: {step}), torch.ones(999, 99)"
    )
    case = fit(model, status)
    assert said in (case.reason or case.warnings[0].message)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"execution": "compile"}, "execution = compile"),
        ({"framework": "onnxruntime"}, "framework = onnxruntime"),
        ({"precision": "bf16", "fit": {"gpu": "T4"}}, "no bf16"),
        ({"device": "cpu", "fit": {"gpu": "T4"}}, "for the CPU"),
        ({"device": "cuda:63", "fit": {}}, "no cuda:63"),
    ],
)
def test_what_it_cannot_tell_is_refused(fit, keys, said):
    assert said in fit("blocks", "unsupported", **keys).reason


def test_an_estimate_is_marked_in_every_export_and_is_saved_whole(run, tmp_path):
    keys = {"model": f"{NETS}:blocks", "device": "auto", "fit": {"memory": "1MiB"}}
    session = run(output=tmp_path / "s.toml", **keys)
    assert benchtui.load(tmp_path / "s.toml").cases == session.cases
    for report in (FORMATS["markdown"](session), session_page(session)):
        assert "~1.50 MiB" in report and "nothing was measured" in report
    (row,) = session.records()
    assert {
        key for key in row if key.endswith("_bytes") and not key.startswith("estimate_")
    } == set()
    saved = store.to_table(session)
    del saved["cases"][0]["estimate"]
    (tmp_path / "s.json").write_text(json.dumps(saved))
    with pytest.raises(benchtui.BenchtuiError, match="must have an estimate"):
        benchtui.load(tmp_path / "s.json")


def test_a_real_run_that_has_no_room_points_to_fit(measure, write_builder):
    model = write_builder("import torch\ndef build(): return (lambda: torch.ones(2**46)), ()")
    assert "benchtui fit" in measure(model=model).hint


@pytest.mark.parametrize(
    "needed",
    [
        lambda n: 50 + n,
        lambda n: max(900, n),
        lambda n: n * n / 100,
        lambda n: n if n < 77 else math.inf,
    ],
)
@pytest.mark.parametrize("start", [1, 60])
def test_the_search_finds_the_limit_of_any_curve_in_few_tries(needed, start):
    tried = []
    found = largest(lambda n: tried.append(n) or needed(n), 1000, start, 1.0, 10**6)
    assert needed(found) <= 1000 < needed(math.ceil(1.011 * found))
    assert len(tried) <= 16
