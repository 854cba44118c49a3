"""Parameters, FLOPs and memory by kind, against known figures and against PyTorch's."""

import pytest
from doubles.profiles import (
    BERT_BASE,
    DEFORMER,
    QUICK,
    check_parts,
    products,
    row,
    sound,
    transformer,
)
from tf_cases import SMALL

pytestmark = [pytest.mark.tensorflow, pytest.mark.usefixtures("cached_peaks")]
slow = pytest.mark.slow


@pytest.fixture
def count(measure):
    return lambda **keys: sound(measure(**QUICK | {"framework": "tensorflow"} | keys))


@pytest.fixture
def count_own(count, write_builder):
    def count_own(model, *shapes, preamble="", **keys):
        source = f"""
    import keras, tensorflow as tf
    from keras import layers
    {preamble}
    def build():
        return {model}, tuple(tf.random.normal(shape) for shape in {shapes})
    """
        return count(model=write_builder(source), **keys)

    return count_own


@slow
def test_bert_base(count):
    case = count(model="bert-base", head="none")
    assert (case.parameters, case.flops.total) == (109_482_240, 22_348_431_360)
    assert products(case) == BERT_BASE
    assert row(case, "head").flops == 1_179_648


@slow
@pytest.mark.parametrize(("task", "segment", "bert", "ebert"), DEFORMER)
def test_deformer(count, task, segment, bert, ebert):
    cases = (
        count(model="bert-base", task=task),
        count(model="ebert", task=task, cache_segment=segment),
    )
    assert [round(row(case, "encoder").flops / 1e9, 2) for case in cases] == [bert, ebert]


@slow
@pytest.mark.parametrize(
    ("model", "total"),
    [("resnet18", 3_628_146_688), ("resnet50", 8_178_368_512), ("vit-base", 35_127_656_448)],
)
def test_image_models(count, model, total):
    assert count(model=model).flops.total == total


@pytest.mark.parametrize(
    "keys",
    [
        pytest.param({"mode": "inference"}, marks=slow),
        {"mode": "train", "optimizer": "adamw", "execution": "eager"},
        pytest.param({"mode": "train", "head": "none", "precision": "amp-bf16"}, marks=slow),
        pytest.param({"mode": "inference", "execution": "xla", "task": "mnli"}, marks=slow),
    ],
)
def test_bert_counts_as_it_does_on_torch(count, keys):
    keys = {"model": "bert-tiny", "options": SMALL["bert-tiny"], "sequence_length": 6, **keys}
    ours, theirs = count(**keys), count(**keys | {"framework": "torch", "execution": "eager"})
    assert ours.flops == theirs.flops
    assert ours.memory.optimizer_bytes == theirs.memory.optimizer_bytes


@slow
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("llama-tiny", transformer(6, 16, 32, blocks=1, gated=True)),
        ("gpt2-tiny", transformer(6, 16, 64, blocks=1)),
        ("t5-small", transformer(6, 16, 32, blocks=2, attentions=3)),
    ],
)
def test_the_groups_of_library_models(count, model, expected):
    options = SMALL[model] | ({"num_heads": 4} if model == "t5-small" else {})
    case = count(model=model, options=options, sequence_length=6, execution="eager")
    assert products(case) == expected


@slow
def test_the_groups_of_vit(count):
    options = {key: value for key, value in SMALL["bert-tiny"].items() if key != "vocab_size"}
    case = count(model="vit-base", options=options, image_size=32)
    assert products(case) == transformer(5, 16, 32, blocks=1)
    assert case.flops.groups["conv"] == 2 * 32 * 32 * 3 * 16


@slow
@pytest.mark.parametrize("cache", ["static", "none"])
def test_every_token_is_in_the_layers_of_a_generation(count, cache):
    keys = {"mode": "generate", "sequence_length": 6, "new_tokens": 5, "cache": cache}
    profile = {"flops": True, "layers": True}
    case = count(model="t5-small", options=SMALL["t5-small"], profile=profile, **keys)
    check_parts(case)
    assert case.flops.total - sum(products(case).values()) == 5 * 2 * 16 * 50


def test_products_however_they_are_written(count_own):
    ways = """lambda a, b, c: (
        a @ b,
        tf.einsum("bij,bjk->bik", a, b),
        tf.einsum("...ji,...jk->...ik", c, b),
        tf.matmul(c, b, transpose_a=True),
        tf.matmul(c, b, adjoint_a=True),
    )"""
    flops = count_own(ways, (2, 25, 16), (2, 16, 9), (2, 16, 25)).flops
    assert (flops.total, flops.uncounted) == (5 * 14_400, [])


@pytest.mark.parametrize(
    ("mode", "rows"),
    [
        (
            "inference",
            [
                ("LSTM(20)", (3, 5, 10), 72_000),
                ("Conv2D(8, 3, padding='same', groups=4)", (1, 8, 8, 8), 18_432),
                ("Conv1DTranspose(3, 3, strides=2)", (1, 5, 4), 360),
            ],
        ),
        (
            "train",
            [
                ("DepthwiseConv2D(3, padding='same')", (1, 8, 8, 8), 18_432),
                ("Conv1D(4, 3, dilation_rate=4, padding='causal')", (1, 9, 2), 2 * 432),
            ],
        ),
        pytest.param(
            "train", [("Conv2D(8, 3, padding='same', groups=4)", (1, 8, 8, 8), 36_864)], marks=slow
        ),
    ],
)
def test_layers_that_tensorflow_miscounts(count_own, mode, rows):
    made, shapes, flops = zip(*rows, strict=True)
    preamble = f"parts = [{', '.join(f'layers.{layer}' for layer in made)}]"
    model = "lambda *xs: tf.add_n([tf.reduce_sum(part(x)) for part, x in zip(parts, xs)])"
    case = count_own(model, *shapes, preamble=preamble, mode=mode)
    assert tuple(row(case, layer.partition("(")[0]).flops for layer in made) == flops
    assert (case.flops.total, case.flops.uncounted) == (sum(flops), [])


def test_heavy_operations_without_a_formula_are_named(count_own):
    model = """lambda x: (
        x @ x, tf.linalg.solve(x, x), tf.numpy_function(abs, [x], x.dtype)
    )"""
    flops = count_own(model, (4, 4)).flops
    assert (flops.total, flops.uncounted) == (128, ["MatrixSolve", "PyFunc"])


def test_the_groups_and_the_tree_of_a_users_module(count_own):
    block = """
    class Block(tf.Module):
        def __init__(self):
            self.mix = layers.MultiHeadAttention(2, 12)
            self.parts = [keras.Sequential([layers.Dense(40, "relu"), layers.Dense(24)])]
            self.out = tf.Variable(tf.ones((24, 5)))

        @tf.function
        def __call__(self, x):
            x += self.mix(x, x)
            return tf.nn.softmax((x + self.parts[0](x)) @ self.out)
    """
    case = count_own("Block()", (1, 6, 24), preamble=block)
    assert products(case) == transformer(6, 24, 40, blocks=1)
    assert row(case, "parts_0").flops == case.flops.groups["ffn_matmul"]
    assert case.parameters == row(case, "mix").parameters + row(case, "parts_0").parameters + 120


def test_attention_over_an_image(count_own):
    preamble = "mix = layers.MultiHeadAttention(2, 12)"
    case = count_own("lambda x: mix(x, x)", (1, 2, 3, 24), preamble=preamble, execution="eager")
    assert products(case) == transformer(6, 24, 0, blocks=1)
    assert case.flops.groups["attention_softmax"] == 5 * 2 * 6 * 6
    assert case.memory.weights_bytes == 4 * 4 * (24 * 24 + 24)


def test_a_checkpoint_and_lora_stay_with_their_layers(count_own):
    preamble = """
    wide, narrow = layers.Dense(40, "relu", lora_rank=2), layers.Dense(24)
    block = keras.Sequential([keras.Input((24,)), wide, narrow], name="block")
    head = layers.Dense(5)
    """
    model = "lambda x: head(tf.recompute_grad(block)(x))"
    case = count_own(model, (6, 24), preamble=preamble, mode="train", execution="eager")
    # The first layer runs twice and needs no input gradient. The last need not run again.
    expected = 6 * 2 * 6 * 24 * 40 + 4 * 2 * 24 * 2 * 40
    assert row(case, "Sequential").flops == case.flops.groups["ffn_matmul"] == expected
    assert row(case, "Dense").flops == 3 * 2 * 6 * 24 * 5


@slow
def test_generation_counts_each_turn_of_its_loop(count):
    keys = {"mode": "generate", "sequence_length": 6, "new_tokens": 5}
    case = count(model="gpt2-tiny", options=SMALL["gpt2-tiny"], **keys)
    attended = 2 * 16 * 10 * 11  # each token reads the whole of a static cache
    whole = transformer(10, 16, 64, blocks=1)
    assert products(case) == whole | {"attention_scores": attended, "attention_context": attended}
    assert case.flops.total - sum(products(case).values()) == 5 * 2 * 16 * 50
    assert case.flops.uncounted == []

    weights, cache = case.memory.weights_bytes - 4 * 1024 * 16, 2 * 11 * 16 * 4
    read = case.roofline.bytes_per_s * case.generation.per_token_s
    assert read == pytest.approx(weights + cache, rel=0.02)
