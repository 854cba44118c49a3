"""Makes the default config of any transformers model small enough to run in a second."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

_DEPTHS = re.compile(r"(\w+_)?(layers|depth|blocks)|n_layer|num_layers_\w+")
_INNER_WIDTHS = re.compile(
    r"\w*(intermediate_size\w*|ffn_dim|ffn_hidden_size|d_ff|dim_feedforward)"
)
_EXPERTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
_CHOSEN_EXPERTS = (
    "num_experts_per_tok",
    "num_experts_per_token",
    "moe_k",
    "moe_topk",
    "top_k_experts",
)
_WIDTHS = ("embed_dim", "hidden_size", "d_model", "n_embd", "dim", "emb_dim")
_HEADS = re.compile(r"\w*(attention_|key_value_|kv_|num_|n_)heads?")
_ANY_WIDTH = re.compile(r"\w*(hidden_size|_dim|d_model|n_embd|embedding_size|output_size)|dim")
_NARROW = 256
_VOCABULARY = 1024
_INNER_WIDTH = 64


def shrunk(config: Any, layers: int, *, narrows: bool) -> dict[str, Any]:
    """As config.json would hold it. Narrowing is quicker, and breaks more models."""
    table: dict[str, Any] = json.loads(json.dumps(config.to_dict()))
    _shrink(table, layers, narrows)
    if narrows:
        _shrink_vocabulary(table, {})
        _narrow(table, _narrower_widths(table))
    return table


def _shrink(table: dict[str, Any], layers: int, narrows: bool) -> None:
    depth = next(
        (table[n] for n in ("num_hidden_layers", "num_layers") if _is_count(table.get(n))), 0
    )
    for name, value in table.items():
        if isinstance(value, dict):
            _shrink(value, layers, narrows)
        elif _is_count(value) and _DEPTHS.fullmatch(name) and not _names_layers(table):
            table[name] = min(value, layers)
        elif _is_count(value) and name in ("num_frames", "frames_per_clip"):
            table[name] = min(value, 4)
        elif _is_count(value) and _INNER_WIDTHS.fullmatch(name) and narrows:
            table[name] = min(value, _INNER_WIDTH)
        elif isinstance(value, list) and len(value) == depth > layers and not _names_layers(table):
            # One of each kind of layer, as far as there is room.
            kinds = [one for at, one in enumerate(value) if one not in value[:at]]
            table[name] = (kinds + value)[:layers] if name.endswith("types") else value[:layers]
    if any(_is_count(table.get(name)) for name in _EXPERTS):
        table.update({n: min(table[n], 4) for n in _EXPERTS if _is_count(table.get(n))})
        table.update(
            {n: 2 for n in _CHOSEN_EXPERTS if n in table and not isinstance(table[n], list)}
        )
        table.update({n: 1 for n in ("n_group", "topk_group") if n in table})
    for name in ("first_k_dense_replace", "num_dense_layers", "num_kv_shared_layers"):
        if _is_count(table.get(name)):
            table[name] = int(name != "num_kv_shared_layers")


def _tables(table: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield table
    for value in table.values():
        if isinstance(value, dict):
            yield from _tables(value)


def _narrower_widths(whole: dict[str, Any]) -> dict[int, int]:
    """Each stack keeps the width of a head, on which much else depends, and loses heads."""
    widths: dict[int, int] = {}
    for table in _tables(whole):
        width = next((table[name] for name in _WIDTHS if _is_count(table.get(name))), 0)
        names = [name for name in table if _HEADS.fullmatch(name) and _is_count(table[name])]
        if width <= _NARROW or not names:
            continue
        most = max(table[name] for name in names)
        factor = width // widths.get(width, width)
        if width not in widths:
            factor = max(
                n for n in range(1, max(2, most // 2 + 1)) if not most % n and not width % n
            )
            widths[width] = width // factor
        table.update({name: max(1, table[name] // factor) for name in names})
    return widths


def _narrow(whole: dict[str, Any], widths: dict[int, int]) -> None:
    """One part's width is often another's too, under any name."""
    for table in _tables(whole):
        for name, value in table.items():
            if _is_count(value) and _ANY_WIDTH.fullmatch(name):
                table[name] = widths.get(value, value)


def _names_layers(table: dict[str, Any]) -> bool:
    """A backbone whose stages are picked by number must keep them all."""
    return bool(table.get("out_indices")) and len(table["out_indices"]) > 1


def _shrink_vocabulary(table: dict[str, Any], new_ids: dict[int, int]) -> None:
    for name, value in table.items():
        if isinstance(value, dict):
            _shrink_vocabulary(value, new_ids)
        elif name in ("vocab_size", "vocab_size_per_layer_input") and _is_count(value):
            table[name] = min(value, _VOCABULARY)
        elif re.search("_token_(id|index)$", name):
            with contextlib.suppress(TypeError):
                ids = [
                    new_ids.setdefault(n, 100 + len(new_ids)) if n >= _VOCABULARY else n
                    for n in (value if isinstance(value, list) else [value])
                ]
                table[name] = ids if isinstance(value, list) else ids[0]


def _is_count(value: object) -> bool:
    return type(value) is int and value > 0
