"""What a step really does, as the model itself sees it."""

import json

import pytest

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
            "autograd": torch.is_grad_enabled(),
            "batch": len(x),
            "cleared": self.layer.weight.grad is None,
            "weights": str(self.layer.weight.dtype),
            "output": str(out.dtype),
            "threads": torch.get_num_threads(),
            "tf32": torch.backends.cudnn.allow_tf32,
            "sum": self.layer.weight.double().sum().item(),
        }))
        return out

def build(batch_size):
    return Spy(), 100 * torch.randn(batch_size, 4)
"""
TINY_T5 = {"d_model": 32, "d_ff": 32, "num_layers": 1, "vocab_size": 99}
TINY_EBERT = {
    "hidden_size": 24,
    "intermediate_size": 32,
    "num_hidden_layers": 3,
    "sep_layers": 2,
    "vocab_size": 99,
}


@pytest.fixture
def spy(measure, write_builder):
    def spy(**keys):
        case = measure(model=write_builder(SPY), **keys)
        assert case.status == "ok", case.log
        return [json.loads(line) for line in case.log.splitlines() if line.startswith("{")]

    return spy


@pytest.mark.parametrize(("mode", "training"), [("inference", False), ("train", True)])
def test_mode_sets_the_training_flag_and_autograd(spy, mode, training):
    steps = spy(mode=mode, batch_size=4, threads=3)
    assert {(s["training"], s["autograd"]) for s in steps} == {(training, training)}
    assert {(s["batch"], s["threads"], s["cleared"], s["tf32"]) for s in steps} == {
        (4, 3, True, False)
    }


@pytest.mark.parametrize(("optimizer", "versions"), [("none", 1), ("sgd", 4), ("adamw", 4)])
def test_only_an_optimizer_changes_the_weights(spy, optimizer, versions):
    assert len({step["sum"] for step in spy(mode="train", optimizer=optimizer)}) == versions


@pytest.mark.parametrize(
    ("precision", "weights", "output"),
    [
        ("fp32", "float32", "float32"),
        ("fp16", "float16", "float16"),
        ("bf16", "bfloat16", "bfloat16"),
        ("amp-fp16", "float32", "float16"),
        ("amp-bf16", "float32", "bfloat16"),
    ],
)
def test_precision_reaches_the_weights_and_the_arithmetic(spy, precision, weights, output):
    last = spy(mode="train", optimizer="adamw", precision=precision)[-1]
    assert (last["weights"], last["output"]) == (f"torch.{weights}", f"torch.{output}")


def test_a_module_behind_a_function_follows_the_mode_too(measure, write_builder):
    source = SPY + "spy = Spy()\ndef build(): return (lambda x: spy(x)), torch.ones(1, 4)"
    assert '"training": false' in measure(model=write_builder(source)).log


def test_a_builder_cannot_change_the_threads_behind_the_label(measure, write_builder):
    settings = "torch.set_num_threads(2)\ntorch.backends.cudnn.allow_tf32 = True"
    case = measure(model=write_builder(SPY + settings))
    assert '"threads": 1, "tf32": false' in case.log
    assert case.warnings[0].code == "settings_restored"


def test_the_seed_chooses_the_weights(spy):
    first, again, other = (spy(seed=seed)[0]["sum"] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("device", ["xpu", "tpu", "mps", "cuda:63"])
def test_an_absent_device_is_never_the_cpu_in_disguise(measure, write_builder, device):
    case = measure(model=write_builder(SPY), device=device)
    assert case.status == "unsupported"
    assert "doctor" in case.hint


def test_a_non_finite_output_is_a_warning(measure, write_builder):
    source = "import torch\ndef build(): return torch.log, -torch.ones(2)"
    assert "non_finite" in [w.code for w in measure(model=write_builder(source)).warnings]


@pytest.mark.parametrize("cache", ["dynamic", "static", "none"])
@pytest.mark.parametrize(("model", "options"), [("llama-tiny", {}), ("t5-small", TINY_T5)])
def test_generation_gives_one_first_token_and_one_gap_for_each_run(measure, model, options, cache):
    keys = {"mode": "generate", "new_tokens": 2, "sequence_length": 4, "batch_size": 2}
    case = measure(model=model, options=options, cache=cache, iterations=5, **keys)
    assert case.status == "ok", case.log
    (firsts,), (gaps,) = case.generation.first_token_samples_s, case.generation.per_token_samples_s
    (totals,) = case.latency.samples_s
    assert len(firsts) == len(gaps) == 5
    assert all(0 < f < f + g <= t for f, g, t in zip(firsts, gaps, totals, strict=True))
    assert case.throughput.tokens_per_s == pytest.approx(4 / case.latency.median_s)


def test_a_single_token_has_no_gap(measure):
    case = measure(model="gpt2-tiny", mode="generate", new_tokens=1, sequence_length=4)
    assert case.generation.per_token_s is None


def test_static_cache_holds_the_prompt_and_the_new_tokens(run):
    keys = {"model": "gpt2-tiny", "mode": "generate", "cache": "static", "sequence_length": 6}
    auto, short = run(**keys, new_tokens=3, max_cache_length=["auto", 8]).cases
    assert auto.config["max_cache_length"] == 9
    assert short.status == "unsupported"


def test_whisper_generates_from_audio(measure):
    options = {"encoder_layers": 1, "decoder_layers": 1, "max_source_positions": 20}
    case = measure(model="whisper-tiny", options=options, mode="generate", new_tokens=3)
    assert case.status == "ok", case.log
    assert "sequence_length" not in case.config


@pytest.mark.parametrize(
    ("task", "tokens", "outputs"),
    [
        ("squad_v1.1", 320, 2),
        ("mnli", 120, 3),
        ("qqp", 100, 2),
        ("boolq", 320, 2),
        ("race", 2048, 1),
    ],
)
def test_task_sets_the_length_and_the_head(run, task, tokens, outputs):
    keys = {"model": "ebert", "options": TINY_EBERT, "task": task, "cache_segment": 2}
    case, bare = run(**keys, mode="train", head=["auto", "none"], iterations=1).cases
    assert case.status == bare.status == "ok", case.log
    assert case.throughput.tokens_per_s / case.throughput.samples_per_s == pytest.approx(tokens)
    unused_pooler = 24 * 25 * (task == "squad_v1.1")
    assert case.parameters - bare.parameters == 25 * outputs - unused_pooler


def test_ebert_with_a_cached_segment_gives_the_uncached_output(run):
    session = run(
        model="ebert",
        options=TINY_EBERT,
        task="qqp",
        head="none",
        cache_segment=[0, 1, 2],
        compare={"axis": "cache_segment", "max_time": 0.01},
        profile={"verify": True},
    )
    assert [case.output_error for case in session.cases] == [None, 0, 0]


def test_ebert_is_bert_only_while_no_layer_is_apart(run):
    options = [{**TINY_EBERT, "initializer_range": 0.5, "sep_layers": n} for n in (0, 2)]
    compare = {"axis": "options", "max_time": 0.01}
    _, apart = run(model="ebert", options=options, compare=compare, profile={"verify": True}).cases
    assert apart.output_error > 0.01
    assert "output_differs" in [warning.code for warning in apart.warnings]


@pytest.mark.hub
@pytest.mark.parametrize("model", ["google/bert_uncased_L-2_H-128_A-2", "timm:resnet18.a1_in1k"])
def test_load_brings_the_weights_into_memory(measure, model):
    case = measure(model=model, mode="load")
    assert case.status == "ok", case.reason
    assert case.loading.file_cache == "warm"
    assert case.memory.host_delta_bytes > case.memory.weights_bytes > 0.9 * case.loading.file_bytes
    assert case.throughput is None


@pytest.mark.hub
def test_load_options_reach_the_loader(measure):
    model = "google/bert_uncased_L-2_H-128_A-2"
    options = {"vocab_size": 99, "ignore_mismatched_sizes": True}
    assert measure(model=model, mode="load", options=options).status == "ok"
    assert measure(model=model, mode="load", options={"vocab_size": 99}).status == "failed"


@pytest.mark.hub
def test_pretrained_weights_are_no_longer_views_of_their_file(measure, write_builder):
    source = """
        import torch, transformers
        from benchtui.worker.pytorch.mapped_weights import file_mappings, read_into_memory

        def build():
            model = transformers.AutoModel.from_pretrained("distilbert/distilgpt2")
            def mapped():
                spans = file_mappings()
                return sum(p.data_ptr() in span for p in model.parameters() for span in spans)
            before, total = mapped(), sum(p.sum() for p in model.parameters())
            read_into_memory(model)
            assert total == sum(p.sum() for p in model.parameters())
            print("mapped:", before > 0, mapped())
            return torch.sin, torch.ones(1)
    """
    assert "mapped: True 0" in measure(model=write_builder(source)).log
