"""What a step really does, as the model itself sees it."""

import pytest
from doubles.orders import order_for

SPY = """
import json, torch

class Spy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)

    def forward(self, x):
        out = self.layer(x)
        print(json.dumps({
            "training": self.training,
            "threads": torch.get_num_threads(),
            "tf32": torch.backends.cudnn.allow_tf32,
        }))
        return out

def build(batch_size):
    return Spy(), torch.randn(batch_size, 4)
"""
TINY_T5 = {"d_model": 32, "d_ff": 32, "num_layers": 1, "vocab_size": 99}
TINY_EBERT = {
    "hidden_size": 24,
    "num_attention_heads": 1,
    "intermediate_size": 32,
    "num_hidden_layers": 3,
    "sep_layers": 2,
    "vocab_size": 99,
}


def test_a_module_behind_a_function_follows_the_mode_too(measure, write_builder):
    source = SPY + "spy = Spy()\ndef build(): return (lambda x: spy(x)), torch.ones(1, 4)"
    assert '"training": false' in measure(model=write_builder(source)).log


def test_a_builder_cannot_change_the_threads_behind_the_label(measure, write_builder):
    settings = "torch.set_num_threads(2)\ntorch.backends.cudnn.allow_tf32 = True"
    case = measure(model=write_builder(SPY + settings))
    assert '"threads": 1, "tf32": false' in case.log
    assert case.warnings[0].code == "settings_restored"


@pytest.mark.parametrize(
    "cache",
    ["static", *(pytest.param(name, marks=pytest.mark.slow) for name in ("dynamic", "none"))],
)
@pytest.mark.parametrize(
    ("model", "options"),
    [("t5-small", TINY_T5), pytest.param("llama-tiny", {}, marks=pytest.mark.slow)],
)
def test_generation_gives_one_first_token_and_one_gap_for_each_run(measure, model, options, cache):
    keys = {"mode": "generate", "new_tokens": 2, "sequence_length": 4, "batch_size": 2}
    case = measure(model=model, options=options, cache=cache, iterations=5, **keys)
    assert case.status == "ok", case.log
    (firsts,), (gaps,) = case.generation.first_token_samples_s, case.generation.per_token_samples_s
    (totals,) = case.latency.samples_s
    assert len(firsts) == len(gaps) == 5
    assert all(0 < f < f + g <= t for f, g, t in zip(firsts, gaps, totals, strict=True))
    assert case.throughput.tokens_per_s == pytest.approx(4 / case.latency.mean_s)


def test_a_static_cache_must_hold_the_prompt_and_the_new_tokens(run):
    keys = {"model": "gpt2-tiny", "mode": "generate", "cache": "static", "sequence_length": 6}
    options = {"vocab_size": 99, "n_embd": 16}
    enough, short = run(**keys, options=options, new_tokens=3, max_cache_length=[9, 8]).cases
    assert (enough.status, short.status) == ("ok", "unsupported")
    assert "9 in all" in short.reason


def test_a_static_cache_is_as_long_as_its_label_on_an_old_transformers(in_worker):
    keys = {"mode": "generate", "cache": "static", "device": "cpu", "threads": 1}
    keys |= {"sequence_length": 6, "new_tokens": 3, "max_cache_length": 12}
    order = order_for("gpt2-tiny", options={"vocab_size": 99, "n_embd": 16}, **keys)
    probe = "torch_backend.torch_probes:static_cache_on_an_old_release"
    assert in_worker("torch", probe, order) == (12, 9)


def test_whisper_generates_from_audio(measure):
    options = {"encoder_layers": 1, "decoder_layers": 1, "max_source_positions": 20}
    options |= {"d_model": 12, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    case = measure(model="whisper-tiny", options=options, mode="generate", new_tokens=3)
    assert case.status == "ok", case.log
    assert "sequence_length" not in case.config


@pytest.mark.parametrize(
    ("task", "tokens", "outputs"),
    [
        ("squad_v1.1", 320, 2),
        ("mnli", 120, 3),
        pytest.param("qqp", 100, 2, marks=pytest.mark.slow),
        pytest.param("boolq", 320, 2, marks=pytest.mark.slow),
        ("race", 2048, 1),
    ],
)
def test_task_sets_the_length_and_the_head(run, task, tokens, outputs):
    keys = {"model": "ebert", "options": TINY_EBERT, "task": task, "cache_segment": 2}
    case, bare = run(**keys, mode="train", head=["auto", "none"], iterations=1).cases
    assert case.status == bare.status == "ok", case.log
    assert case.throughput.tokens_per_s / case.throughput.samples_per_s == pytest.approx(tokens)
    unused_pooler = 24 * 25 if task == "squad_v1.1" else 0
    assert case.parameters - bare.parameters == 25 * outputs - unused_pooler


@pytest.mark.parametrize("segment", [pytest.param(1, marks=pytest.mark.slow), 2])
def test_ebert_with_a_cached_segment_gives_the_uncached_output(run, segment):
    session = run(
        model="ebert",
        options=TINY_EBERT,
        task="qqp",
        head="none",
        cache_segment=[0, segment],
        compare={"axis": "cache_segment", "max_time": 0.01},
        profile={"verify": True},
    )
    assert [case.output_error for case in session.cases] == [None, 0]


@pytest.mark.slow
def test_ebert_is_bert_only_while_no_layer_is_apart(run):
    options = [{**TINY_EBERT, "initializer_range": 0.5, "sep_layers": n} for n in (0, 2)]
    compare = {"axis": "options", "max_time": 0.01}
    _, apart = run(model="ebert", options=options, compare=compare, profile={"verify": True}).cases
    assert apart.output_error > 0.01
    assert "output_differs" in [warning.code for warning in apart.warnings]


@pytest.mark.hub
@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        "google/bert_uncased_L-2_H-128_A-2",
        "timm:resnet18.a1_in1k",
    ],
)
def test_load_brings_the_weights_into_memory(measure, model):
    case = measure(model=model, mode="load", iterations=1)
    assert case.status == "ok", case.reason
    assert case.loading.file_cache == "warm"
    assert case.memory.host_delta_bytes > case.memory.weights_bytes > 0.9 * case.loading.file_bytes
    assert case.throughput is None


def test_load_options_reach_the_loader(measure, reference):
    keys = {"model": f"hf:{reference('bert')[0]}", "mode": "load", "iterations": 1}
    options = {"vocab_size": 99, "ignore_mismatched_sizes": True}
    assert measure(**keys, options=options).status == "ok"
    assert measure(**keys, options={"vocab_size": 99}).status == "failed"


def test_pretrained_weights_are_no_longer_views_of_their_file(in_worker, reference):
    before, after, is_unchanged = in_worker(
        "torch", "torch_backend.torch_probes:mapped_weights", reference("gpt2")[0]
    )
    assert (before > 0, after, is_unchanged) == (True, 0, True)


@pytest.mark.parametrize(("model", "options"), [("llama-tiny", {}), ("t5-small", TINY_T5)])
def test_each_step_empties_the_one_static_cache(in_worker, model, options):
    keys = {"mode": "generate", "cache": "static", "device": "cpu", "threads": 1, "new_tokens": 4}
    order = order_for(model, options=options, sequence_length=6, **keys)
    assert in_worker("torch", "torch_backend.torch_probes:static_caches", order) == (True, True)


def test_an_attention_kernel_is_fetched_before_the_builds_clock_starts(in_worker):
    order = order_for(
        "llama-tiny", attention="kernels-community/flash-attn2", device="cpu", threads=1
    )
    probe = "torch_backend.torch_probes:attention_kernel_fetches"
    assert in_worker("torch", probe, order) == (1, 0)


def test_an_exported_module_runs_though_its_mode_cannot_be_set(measure, write_builder):
    model = write_builder("""
        import torch

        def build():
            x = torch.ones(2, 4)
            return torch.export.export(torch.nn.Linear(4, 4), (x,)).module(), x
    """)
    case = measure(model=model)
    assert case.status == "ok", case.reason
