"""Orders for the backend, for tests that look inside a worker. Imports no framework."""

from pathlib import Path

from benchtui.preset.models import locate_model
from benchtui.spec.axes import AXES, Config
from benchtui.spec.config import Setting
from benchtui.spec.protocol import Build

_SMALL_BERT = {
    "vocab_size": 50,
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
# Options that make a catalogue model quick to build and to compile.
SMALL = {
    "bert-tiny": _SMALL_BERT,
    "ebert": {**_SMALL_BERT, "num_hidden_layers": 2, "sep_layers": 1, "initializer_range": 0.5},
    "gpt2-tiny": {"vocab_size": 50, "n_embd": 16, "n_layer": 1},
    "llama-tiny": _SMALL_BERT,
    "t5-small": {"vocab_size": 50, "d_model": 16, "d_kv": 4, "d_ff": 32, "num_layers": 1},
    "bart-base": {
        "vocab_size": 50,
        "d_model": 24,
        "encoder_layers": 1,
        "decoder_layers": 1,
        "encoder_ffn_dim": 32,
        "decoder_ffn_dim": 32,
    },
}
_AXES = {name: axis.default for name, axis in AXES.items()} | {
    "framework": "tensorflow",
    "device": "cpu",
    "execution": "eager",
    "batch_size": 2,
    "sequence_length": 6,
    "new_tokens": 4,
}


def order(model, **axes):
    """`model` is a name as in a preset, or a model's folder."""
    name = f"hf:{model}" if isinstance(model, Path) else model
    setting = Setting(locate_model(name, Path()), cores=1)
    return Build(Config.settled(_AXES | axes | {"model": name}, setting), setting.model)


def small(model, **axes):
    return order(model, **{"options": SMALL[model], **axes})
