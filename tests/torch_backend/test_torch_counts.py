"""Parameters, FLOPs and memory by kind, against figures that are known beforehand."""

import json

import pytest
from doubles.orders import order_for
from doubles.profiles import BERT_BASE, DEFORMER, QUICK, products, row, sound, transformer

pytestmark = pytest.mark.usefixtures("cached_peaks")
slow = pytest.mark.slow
ENCODER = {"hidden_size": 24, "intermediate_size": 40, "num_hidden_layers": 2}
BERT = ENCODER | {"vocab_size": 50}
GPT2 = {"n_embd": 24, "n_inner": 40, "vocab_size": 50}
T5 = {"d_model": 24, "d_kv": 3, "d_ff": 40, "num_layers": 1, "vocab_size": 50}
VIT = {"embed_dim": 24, "depth": 2, "mlp_ratio": 2}
BLOCK = """
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = nn.Linear(24, 72), nn.Linear(24, 24)
            self.c = nn.ModuleList([nn.Linear(24, 40), nn.Linear(40, 24)])
            self.norm = nn.LayerNorm(24)
            self.attention = nn.Linear(24, 5)

        def forward(self, x):
            q, k, v = self.a(self.norm(x)).chunk(3, -1)
            x = x + self.b((q @ k.mT / 5).softmax(-1) @ v)
            x = x + self.c[1](self.c[0](self.norm(x)).relu())
            return self.attention(x).softmax(-1)
"""


@pytest.fixture
def count(measure):
    return lambda **keys: sound(measure(**QUICK, **keys))


@pytest.fixture
def count_own(count, write_builder):
    def count_own(model, inputs, preamble="", **keys):
        source = f"""
    import torch
    from torch import nn, randn
    from torch.nn import functional as F
    {preamble}
    def build():
        return {model}, ({inputs},)
    """
        return count(model=write_builder(source), **keys)

    return count_own


@slow
def test_bert_base(count):
    case = count(model="bert-base", head="none")
    assert (case.parameters, case.flops.total) == (109_482_240, 22_348_431_360)
    assert products(case) == BERT_BASE
    assert row(case, "pooler").flops == 1_179_648
    assert case.flops.uncounted == []


@pytest.mark.parametrize(
    ("model", "parameters", "total"),
    [
        ("timm:resnet18", 11_689_512, 3_628_146_688),
        pytest.param("timm:resnet50", 25_557_032, 8_178_368_512, marks=slow),
        pytest.param("timm:vit_base_patch16_224", 86_567_656, 35_127_656_448, marks=slow),
    ],
)
def test_image_models(count, model, parameters, total):
    case = count(model=model)
    assert (case.parameters, case.flops.total, case.flops.uncounted) == (parameters, total, [])


@slow
@pytest.mark.parametrize(("task", "segment", "bert", "ebert"), DEFORMER)
def test_deformer(count, task, segment, bert, ebert):
    cases = (
        count(model="bert-base", task=task),
        count(model="ebert", task=task, cache_segment=segment),
    )
    assert [round(row(case, "bert.encoder").flops / 1e9, 2) for case in cases] == [bert, ebert]


def test_a_cached_segment_skips_the_lower_layers(count):
    case = count(model="ebert", options=BERT | {"sep_layers": 1}, task="qqp", cache_segment=2)
    lower, upper = (sum(transformer(n, 24, 40, blocks=1).values()) for n in (42, 100))
    assert [row(case, f"bert.encoder.layer.{n}").flops for n in (0, 1)] == [lower, upper]


@pytest.mark.parametrize(
    ("model", "inputs", "mode", "total"),
    [
        ("nn.LSTM(10, 20)", "randn(5, 3, 10)", "inference", 72_000),
        (
            "nn.TransformerEncoderLayer(512, 8, 512, batch_first=True)",
            "randn(1, 64, 512)",
            "inference",
            209_715_200,
        ),
        ("nn.Conv2d(8, 8, 3, padding=1, groups=8)", "randn(1, 8, 8, 8)", "train", 18_432),
        ("F.scaled_dot_product_attention", "*[randn(1, 12, 64, 64)] * 3", "inference", 12_582_912),
        # The backward pass is twice the forward one, whatever a kernel computes again.
        (
            "F.scaled_dot_product_attention",
            "*[randn(1, 12, 64, 64, requires_grad=True)] * 3",
            "train",
            3 * 12_582_912,
        ),
        # No gradient for the input, nor for the first state.
        ("nn.LSTM(10, 20)", "randn(5, 3, 10)", "train", 3 * 72_000 - 24_000 - 9_600),
        ("nn.ConvTranspose1d(4, 6, 3, stride=2, groups=2)", "randn(1, 4, 5)", "inference", 360),
        (
            "torch.inference_mode()(nn.Linear(16, 9).forward)",
            "randn(2, 25, 16)",
            "inference",
            14_400,
        ),
        (
            "torch.inference_mode()(lambda a, b: torch.einsum('bij,bkj->bik', a, b))",
            "randn(2, 25, 16), randn(2, 9, 16)",
            "inference",
            14_400,
        ),
    ],
)
def test_what_torch_miscounts(count_own, model, inputs, mode, total):
    flops = count_own(model, inputs, mode=mode).flops
    assert (flops.total, flops.uncounted) == (total, [])


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["fp32", "amp-fp16"])
def test_a_gpu_counts_as_a_cpu_does(count, count_own, precision, null_gpu):
    def counts(**keys):
        bert = count(model="bert-tiny", mode="train", **keys).flops
        bert = bert.groups | {"loss": None, "other": None}  # one of which has fp16's scaling
        if null_gpu:
            return bert  # it has none of cuDNN's recurrent layers
        lstm = count_own("nn.LSTM(10, 20, 2)", "randn(5, 3, 10)", mode="train", **keys).flops
        return bert, lstm.total

    assert counts(device="cuda", precision=precision) == counts(device="cpu")


def test_heavy_operations_without_a_formula_are_named(count_own):
    custom = """
    @torch.library.custom_op("mine::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x + x
    """
    model = "lambda x: (twice(x) @ x, torch.linalg.solve(x, x))"
    flops = count_own(model, "randn(4, 4)", custom).flops
    assert (flops.total, flops.uncounted) == (128, ["_linalg_solve_ex", "mine::twice"])


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        ("bert-tiny", BERT, transformer(6, 24, 40, blocks=2)),
        pytest.param("gpt2-tiny", GPT2, transformer(6, 24, 40, blocks=2), marks=slow),
        ("llama-tiny", BERT, transformer(6, 24, 40, blocks=2, kv_width=12, gated=True)),
        pytest.param("t5-small", T5, transformer(6, 24, 40, blocks=2, attentions=3), marks=slow),
        pytest.param(
            "vit-base", ENCODER | {"image_size": 32}, transformer(5, 24, 40, blocks=2), marks=slow
        ),
        ("timm:vit_tiny_patch16_224", VIT, transformer(197, 24, 48, blocks=2)),
    ],
)
def test_the_groups_of_library_models(count, model, options, expected):
    assert products(count(model=model, options=options, sequence_length=6)) == expected


@pytest.mark.parametrize(
    "model", ["Block()", "nn.TransformerEncoderLayer(24, 2, 40, batch_first=True)"]
)
def test_the_groups_of_a_users_model_do_not_follow_its_names(count_own, model):
    case = count_own(model, "randn(1, 6, 24)", BLOCK)
    assert products(case) == transformer(6, 24, 40, blocks=1)


def test_what_lies_around_the_blocks_is_named(count):
    keys = {"options": BERT, "sequence_length": 6, "mode": "train", "optimizer": "sgd"}
    case = count(model="bert-tiny", **keys)
    groups, values = case.flops.groups, 3 * 6 * 24  # with their gradients
    assert groups["embedding"] == 2 * values
    assert groups["normalisation"] == (2 * 2 + 2) * 7 * values
    # Two linear layers with their biases, and an activation.
    assert groups["head"] == 2 * values * (24 + 50) + 2 * values + 3 * 6 * 50
    assert groups["loss"] == 3 * 6 * (5 * 50 + 1)
    assert groups["optimizer"] == 2 * case.parameters
    # Residual sums and dropout.
    assert (groups["other"], groups["linear"]) == ((4 + 5) * values, 0)


def test_a_written_out_norm_and_a_layer_on_the_residual_stream_are_no_head(count_own):
    preamble = "a, b, gain = nn.Linear(8, 8, False), nn.Linear(8, 3, False), nn.Parameter(randn(8))"
    norm = "lambda x: gain * (x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt())"
    model = f"lambda x: b(({norm})(x + a(x)))"
    groups = count_own(model, "randn(4, 8)", preamble, mode="train").flops.groups
    assert (groups["linear"], groups["head"]) == (2 * 2 * 4 * 8 * 8, 3 * 2 * 4 * 8 * 3)
    assert groups["normalisation"] == 3 * (4 * 32 + 2 * 4)
    assert (groups["loss"], groups["other"]) == (3 * 4 * 3, 3 * 32)


def test_a_checkpoint_counts_its_forward_pass_again(count_own):
    preamble = f"from torch.utils.checkpoint import checkpoint{BLOCK}\n    block = Block()"
    model = "lambda x: checkpoint(block, x, use_reentrant=False)"
    case = count_own(model, "randn(1, 6, 24)", preamble, mode="train")
    once = transformer(6, 24, 40, blocks=1)
    assert products(case) == {name: 4 * flops for name, flops in once.items()}


@pytest.mark.parametrize(("reentrant", "products_run"), [(True, 8), (False, 7)])
def test_a_checkpoint_that_stops_early_keeps_its_groups(count_own, reentrant, products_run):
    preamble = """from torch.utils.checkpoint import checkpoint
    block = nn.Sequential(nn.Linear(24, 40, bias=False), nn.GELU(), nn.Linear(40, 24, bias=False))
    """
    model = f"lambda x: checkpoint(block, x, use_reentrant={reentrant})"
    flops = count_own(model, "randn(6, 24, requires_grad=True)", preamble, mode="train").flops
    assert flops.total == flops.groups["ffn_matmul"] == products_run * 2 * 6 * 24 * 40
    assert flops.groups["ffn_other"] == 4 * 6 * 40


def test_learned_queries_are_not_taken_for_a_layers_weight(count_own):
    preamble = "z, mix = nn.Parameter(randn(30, 8)), nn.MultiheadAttention(8, 2)"
    case = count_own("lambda x: mix(z, z, z)[0] + x", "randn(8)", preamble)
    assert case.flops.groups["attention_context"] == 2 * 30 * 30 * 8


def test_a_lora_adapter_is_in_the_group_of_its_layer(count_own):
    adapted = """
    class Adapted(nn.Linear):
        def __init__(self, width, out):
            super().__init__(width, out)
            self.down, self.up = Linear(width, 2, bias=False), Linear(2, out, bias=False)

        def forward(self, x):
            return super().forward(x) + self.up(self.down(F.dropout(x))) * 8

    Linear, nn.Linear = nn.Linear, Adapted
    """
    case = count_own("Block()", "randn(1, 6, 24)", adapted + BLOCK)
    expected = transformer(6, 24, 40, blocks=1)
    expected["attention_projection"] += 2 * 6 * 2 * (24 + 72 + 24 + 24)
    expected["ffn_matmul"] += 2 * 6 * 2 * 2 * (24 + 40)
    assert products(case) == expected


@pytest.mark.parametrize("mode", [pytest.param("inference", marks=slow), "train"])
def test_the_count_does_not_depend_on_how_the_model_runs(count, mode):
    keys = {"model": "bert-tiny", "options": BERT, "sequence_length": 6, "mode": mode}
    plain = count(**keys).flops
    assert count(**keys, attention="eager", precision="amp-bf16").flops == plain


@pytest.mark.parametrize("execution", ["export", pytest.param("compile", marks=slow)])
def test_a_captured_model_is_counted_as_it_was_written(count_own, execution):
    case = count_own("Block()", "randn(1, 6, 24)", BLOCK, execution=execution)
    assert products(case) == transformer(6, 24, 40, blocks=1)
    assert row(case, "c.1").flops == 2 * 6 * 40 * 24


def test_the_tree_has_containers_and_counts_a_tied_parameter_once(count):
    case = count(model="gpt2-tiny", options=GPT2, sequence_length=6)
    assert (row(case, "transformer.h").kind, row(case, "transformer.h").depth) == ("ModuleList", 2)
    assert row(case, "transformer.wte").parameters == 50 * 24
    assert (row(case, "lm_head").parameters, row(case, "lm_head").flops) == (0, 2 * 6 * 24 * 50)


def test_a_function_has_the_layers_that_it_calls(count_own):
    preamble = "a, b, w = nn.Linear(4, 3), nn.Linear(3, 2), nn.Parameter(randn(2, 7))"
    case = count_own("lambda x: b(a(x)) @ w", "randn(1, 4)", preamble)
    rows = [(layer.name, layer.parameters, layer.flops) for layer in case.layers]
    assert rows == [("", 37, 64), ("Linear", 15, 24), ("Linear_1", 8, 12)]
    assert case.memory.weights_bytes == 4 * 37


def test_a_model_that_hides_parameters_from_its_optimizer_is_counted_whole(count_own):
    preamble = """
    class Picky(nn.Linear):
        def parameters(self):
            return [self.bias]
    """
    case = count_own("nn.Sequential(Picky(4, 3))", "randn(1, 4)", preamble)
    assert row(case, "0").parameters == 15


def test_a_sparse_gradient_counts_its_values_and_indices(count_own):
    case = count_own("nn.Embedding(100, 4, sparse=True)", "torch.arange(3)", mode="train")
    assert case.memory.gradients_bytes == 3 * (4 * 4 + 8)


def test_generation_counts_the_prompt_and_each_token(count):
    case = count(model="gpt2-tiny", options=GPT2, sequence_length=6, mode="generate", new_tokens=4)
    attended = 2 * 2 * 24 * (6 * 6 + 7 + 8 + 9)
    whole = transformer(9, 24, 40, blocks=2)
    assert products(case) == whole | {"attention_scores": attended, "attention_context": attended}
    assert row(case, "lm_head").flops == 4 * 2 * 24 * 50

    weights = case.memory.weights_bytes - 4 * row(case, "transformer.wpe").parameters
    cache = 2 * 2 * 7 * 24 * 4  # keys and values in two layers, at their mean length
    read = case.roofline.bytes_per_s * case.generation.per_token_s
    assert read == pytest.approx(weights + cache, rel=0.01)


LLAMA = {"hidden_size": 16, "intermediate_size": 8, "num_hidden_layers": 1, "vocab_size": 50}


@pytest.mark.parametrize(
    ("model", "options", "cache", "is_foretold"),
    [
        ("gpt2-tiny", GPT2, "static", True),
        ("gpt2-tiny", GPT2, "dynamic", True),
        ("gpt2-tiny", GPT2, "none", True),
        pytest.param("t5-small", T5, "dynamic", True, marks=slow),
        ({"model_type": "mistral", "sliding_window": 14}, {}, "dynamic", False),
        ({"model_type": "mixtral", "experts_implementation": "eager"}, {}, "dynamic", None),
    ],
)
def test_a_few_tokens_give_the_count_of_them_all(
    in_worker, tmp_path, model, options, cache, is_foretold
):
    if isinstance(model, dict):
        heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
        config = model | heads | LLAMA
        (tmp_path / "config.json").write_text(json.dumps(config))
        model = f"hf:{tmp_path}"
    keys = {"mode": "generate", "cache": cache, "device": "cpu", "threads": 1}
    order = order_for(
        model, options=options, sequence_length=6, new_tokens=16, batch_size=4, **keys
    )
    counted, whole, recordings = in_worker("torch", "torch_backend.torch_probes:counts", order)
    assert (counted.flops, counted.layers) == (whole.flops, whole.layers)
    assert counted.decode_bytes == whole.decode_bytes
    assert counted.memory.activations_bytes == pytest.approx(
        whole.memory.activations_bytes, rel=0.02
    )
    assert is_foretold is None or recordings == ([7] if is_foretold else [7, 0])


def test_the_flops_of_periodic_work_are_the_mean_of_a_period(measure, write_builder):
    model = write_builder("""
        import itertools, time, torch

        def build():
            steps, weight = itertools.count(), torch.ones(10, 10)

            def step(x):
                is_slow = next(steps) % 4 == 0
                time.sleep(0.03 if is_slow else 0.002)
                return [x @ weight for _ in range(5 if is_slow else 1)]

            return step, torch.ones(1, 10)
    """)
    case = measure(
        model=model, iterations="auto", warmup="auto", max_time=1, profile={"flops": True}
    )
    assert case.latency.period_steps == 4
    assert (case.flops.total, case.flops.mean_of_steps) == (2 * 200, 4)
