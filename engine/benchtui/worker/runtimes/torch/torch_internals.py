"""The private parts of torch that have no public counterpart."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from benchtui.worker.runtimes.internals import Attribute, Library, Private

_TORCH = Library("torch", tested="2.16")

_NESTED = "nested inputs"
TREE_MAP_ONLY = Private(_TORCH, "torch.utils._pytree:tree_map_only", _NESTED)
TREE_WITH_PATHS = Private(_TORCH, "torch.utils._pytree:tree_flatten_with_path", "output checks")

_COMPILE = "compiled cases"
COMPILER_COUNTERS = Private(_TORCH, "torch._dynamo.utils:counters", _COMPILE)
COMPILES_BY_FRAME = Private(_TORCH, "torch._dynamo.convert_frame:FRAME_COMPILE_COUNTER", _COMPILE)
COMPILER_CONFIG = Private(_TORCH, "torch._dynamo:config", _COMPILE)
SUPPRESS_ERRORS = Attribute(_TORCH, "suppress_errors", _COMPILE)

AOT_COMPILE = Private(_TORCH, "torch._inductor:aoti_compile_and_package", "aot cases")
AOT_LOAD = Private(_TORCH, "torch._inductor:aoti_load_package", "aot cases")

_PROFILE = "profiles"
DISPATCH_MODE = Private(_TORCH, "torch.utils._python_dispatch:TorchDispatchMode", _PROFILE)
FLOP_FORMULAS = Private(_TORCH, "torch.utils.flop_counter:flop_registry", _PROFILE)
RUNNING_NODE = Private(_TORCH, "torch._C:_current_autograd_node", _PROFILE)
NEXT_NODE_NUMBER = Private(_TORCH, "torch.autograd:_get_sequence_nr", _PROFILE)
NODE_NUMBER = Attribute(_TORCH, "_sequence_nr", _PROFILE)
OPERATOR_SCHEMA = Attribute(_TORCH, "_schema", _PROFILE)
# The public one is an operator, which our own tap would hear.
PROFILER_MARK = Private(_TORCH, "torch._C._profiler:_RecordFunctionFast", "a GPU's layer times")
# The public ones would first coalesce the tensor, which is more work and other memory.
SPARSE_VALUES = Attribute(_TORCH, "_values", "profiles of sparse tensors")
SPARSE_INDICES = Attribute(_TORCH, "_indices", "profiles of sparse tensors")

LOADER_ITERATOR = Private(_TORCH, "torch.utils.data.dataloader:_BaseDataLoaderIter", "input waits")
PARAMETER_TABLE = Attribute(_TORCH, "_parameters", "ranks that train plain tensors")
COLLECTIVES_STARTED = Private(
    _TORCH,
    "torch.distributed:ProcessGroup._get_sequence_number_for_group",
    "telling which rank is stuck",
)

_ESTIMATE = "estimates"
ACTIVE_FAKE_MODE = Private(_TORCH, "torch._guards:active_fake_mode", _ESTIMATE)
FOREACH_CHOOSER = Private(_TORCH, "torch.optim.optimizer", _ESTIMATE)
FOREACH_DEVICES = Attribute(_TORCH, "_get_foreach_kernels_supported_devices", _ESTIMATE)
FAKE_STORE = Private(
    _TORCH, "torch.testing._internal.distributed.fake_pg:FakeStore", "estimates with ranks"
)

# Takes the mode, the operator, the tensor subclasses among its operands, args and kwargs.
OperatorHandler = Callable[[Any, Any, Any, Any, dict[str, Any]], Any]


def is_compiler_loaded() -> bool:
    return "torch._dynamo" in sys.modules


def by_name(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """An operator's arguments."""
    names = (argument.name for argument in OPERATOR_SCHEMA.of(func).arguments)
    return dict(zip(names, args, strict=False)) | kwargs


def dispatch_mode(handler: OperatorHandler) -> Any:
    """A context in which the handler is called in place of each operator."""
    mode = _mode_class()()
    mode.handler = handler
    return mode


@functools.cache
def _mode_class() -> type:
    class Mode(DISPATCH_MODE.get()):  # type: ignore[misc]
        supports_higher_order_operators = True

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # or it would be imported, which takes seconds

        def __torch_dispatch__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            return self.handler(self, func, types, args, kwargs or {})

    return Mode


AOT_LOAD_IN_A_SCRIPT = "torch._inductor.aoti_load_package"
