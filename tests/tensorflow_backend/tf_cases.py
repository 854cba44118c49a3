"""Orders for the backend, for tests that look inside a worker. Imports no framework."""

import gc
import importlib
import tomllib
from pathlib import Path

import benchtui
from benchtui.spec.protocol import Build

CATALOGUE = tomllib.loads((Path(benchtui.__file__).parent / "preset/catalogue.toml").read_text())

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
_AXES = {
    "framework": "tensorflow",
    "device": "cpu",
    "mode": "inference",
    "execution": "eager",
    "precision": "fp32",
    "batch_size": 2,
    "sequence_length": 6,
    "image_size": "auto",
    "threads": 1,
    "weights": "random",
    "head": "auto",
    "attention": "auto",
}
_MODE_AXES = {
    "train": {"optimizer": "none"},
    "generate": {"new_tokens": 4, "cache": "static", "max_cache_length": "auto"},
}


def order(model, task=None, **axes):
    """`model` is a catalogue name, keras:Name, a model's folder, or file.py:function."""
    config = {**_AXES, **_MODE_AXES.get(axes.get("mode"), {}), "model": str(model), **axes}
    if task:
        config["task"] = task["head"]
    return Build(config, _source(model), task)


def small(model, **axes):
    return order(model, **{"options": SMALL[model], **axes})


def call_probe(name, args, kwargs):
    gc.freeze()  # as a template does: a collection would copy every page of the fork
    return getattr(importlib.import_module("tf_probes"), name)(*args, **kwargs)


def _source(model):
    if isinstance(model, Path):
        return {"kind": "transformers", "folder": str(model)}
    if model in CATALOGUE:
        entry = {"kind": "transformers", **CATALOGUE[model]}
        return {key: entry[key] for key in ("kind", "name", "repo", "config") if key in entry}
    where, _, name = model.rpartition(":")
    if where == "keras":
        return {"kind": "keras", "name": name}
    return {"kind": "builder", "file": where, "name": name}
