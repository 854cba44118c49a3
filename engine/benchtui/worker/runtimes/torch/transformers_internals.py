"""The private parts of transformers that have no public counterpart."""

from __future__ import annotations

import traceback

from benchtui.worker.runtimes.internals import Attribute, Library, Private

_TRANSFORMERS = Library("transformers", tested="5.27")

# An auto class has a public one, but cannot be told which model class to make.
FROM_CONFIG = Attribute(_TRANSFORMERS, "_from_config", "random weights")
ATTENTION_IN_USE = Attribute(_TRANSFORMERS, "_attn_implementation", "the attention axis")
ATTENTION_CHECK = Private(
    _TRANSFORMERS,
    "transformers:PreTrainedModel._check_and_adjust_attn_implementation",
    "telling why an attention was refused",
)
HAS_STANDARD_CACHE = Attribute(_TRANSFORMERS, "_supports_default_dynamic_cache", "a static cache")
MAKE_STATIC_CACHE = Attribute(_TRANSFORMERS, "_prepare_static_cache", "a static cache")
COMPILE_ON_ANY_DEVICE = Attribute(_TRANSFORMERS, "_compile_all_devices", "compiled generation")


def is_attention_refusal(error: BaseException) -> bool:
    """By where it was raised, as these errors have no class or wording in common."""
    check = ATTENTION_CHECK.get().__name__  # some models override it
    return any(frame.f_code.co_name == check for frame, _ in traceback.walk_tb(error.__traceback__))
