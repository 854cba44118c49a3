"""Sorts the settings of an optimum-benchmark config that no axis holds.

Options keep a case from matching benchtui's own, so a setting is one only if it changes the step,
or if it tells the imported runs apart.
"""

from collections.abc import Mapping
from typing import Any

from benchtui.results.importing.settings import flattened

_SECTIONS = ("backend", "scenario", "launcher")
# These tables are passed to the call that is timed, and their keys need no prefix.
_ARGUMENTS = ("forward_kwargs", "call_kwargs", "generate_kwargs", "training_arguments")
_IN_AXES = {
    *("model", "device", "no_weights", "intra_op_num_threads", "nproc_per_node"),
    *("torch_dtype", "dtype", "autocast_enabled", "autocast_dtype", "allow_tf32", "fp16", "bf16"),
    *("torch_compile", "torch_compile_config.mode", "attn_implementation"),
    *("cache_implementation", "new_tokens", "max_new_tokens", "per_device_train_batch_size"),
    *("gradient_accumulation_steps", "gradient_checkpointing"),
    *(
        f"{table}.{size}"
        for table in ("input_shapes", "dataset_shapes")
        for size in ("batch_size", "sequence_length", "height", "width")
    ),
}
# Where a run kept its files and how long it measured, and not what it ran.
_BOOKKEEPING = {
    *("name", "_target_", "version", "ports", "volumes", "environment", "rdzv_id", "rdzv_endpoint"),
    *("iterations", "duration", "warmup_runs", "warmup_steps", "max_steps"),
    *("memory", "latency", "energy", "device_isolation", "device_isolation_action"),
    *("output_dir", "logging_dir", "run_name", "processor_kwargs"),
    *("model_kwargs.cache_dir", "model_kwargs.trust_remote_code", "model_kwargs.local_files_only"),
}
_CHANGE_THE_STEP = {
    *("quantization_scheme", "quantization_config", "peft_type", "peft_config", "model_kwargs"),
    *("to_bettertransformer", "deepspeed_inference", "deepspeed_inference_config", "tp_plan"),
    *("torch_compile_config", "torch_compile_target", "eval_mode", "filename", "half", "quantize"),
    *("optimization", "auto_optimization", "quantization", "auto_quantization"),
    "optim",
}
_ONLY_SAMPLING = ("temperature", "top_k", "top_p")
_DEFAULTS = {
    "torch_compile_target": "forward",
    "eval_mode": True,
    "num_beams": 1,
    "num_return_sequences": 1,
}


def sort_settings(config: Mapping[str, Any], mode: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that change the step, and the rest."""
    found = flattened({"launcher": _table(config, "launcher").get("name")})
    for section in _SECTIONS:
        table = _table(config, section)
        found |= flattened({k: v for k, v in table.items() if k not in _ARGUMENTS})
    scenario = _table(config, "scenario")
    if mode == "train":
        found |= flattened(_table(scenario, "training_arguments"))
    arguments = _arguments(scenario, mode)
    changing, rest = {}, {}
    for name, value in (found | arguments).items():
        top = name.partition(".")[0]
        if name in _IN_AXES or {name, top} & _BOOKKEEPING or value == _DEFAULTS.get(name):
            continue
        # A switch that is off is the same as one that an older release lacks.
        if value is False and name not in (*_DEFAULTS, *arguments):
            continue
        is_idle = top.startswith("torch_compile_") and not found.get("torch_compile")
        if (top in _CHANGE_THE_STEP or name in arguments) and not is_idle:
            changing[name] = value
        else:
            rest[name] = value
    return changing, rest


def _arguments(scenario: Mapping[str, Any], mode: str) -> dict[str, Any]:
    if mode != "generate":
        return flattened(_table(scenario, "forward_kwargs") | _table(scenario, "call_kwargs"))
    found = flattened(_table(scenario, "generate_kwargs"))
    idle = ["use_cache", "pad_token_id"]  # the first is in the cache axis
    if not found.get("do_sample"):
        idle += ["do_sample", *_ONLY_SAMPLING]
    if found.get("min_new_tokens") == found.get("max_new_tokens"):
        idle.append("min_new_tokens")
    return {name: value for name, value in found.items() if name not in idle}


def _table(outer: Mapping[str, Any], name: str) -> dict[str, Any]:
    return inner if isinstance(inner := outer.get(name), dict) else {}
