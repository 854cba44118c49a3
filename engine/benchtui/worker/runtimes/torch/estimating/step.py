"""Builds a case on hollow tensors, runs its step, and tells what each block of memory was for."""

from __future__ import annotations

import contextlib
import gc
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, get_args

import torch
import torch.distributed as dist
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook

from benchtui.spec.axes import Config, axes_with
from benchtui.spec.config import Role
from benchtui.spec.estimate import Weighed
from benchtui.spec.kinds import LARGEST
from benchtui.spec.refusal import Refusal, Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.checks.arrays import parts_of
from benchtui.worker.job import Job
from benchtui.worker.runtimes.torch import torch_internals, torchao_internals
from benchtui.worker.runtimes.torch.arrays import TENSORS
from benchtui.worker.runtimes.torch.devices import TorchDevice
from benchtui.worker.runtimes.torch.estimating.as_on_cuda import take_cudas_kernels
from benchtui.worker.runtimes.torch.estimating.ledger import Kind, Ledger
from benchtui.worker.runtimes.torch.estimating.operators import HollowOperators
from benchtui.worker.runtimes.torch.model import map_tensors, module_of, record_size, tensors_in
from benchtui.worker.runtimes.torch.modes import ModelWorkload
from benchtui.worker.runtimes.torch.ranks import TorchGroup
from benchtui.worker.runtimes.torch.sources.builder import BuilderSource
from benchtui.worker.runtimes.torch.taps import training_tap
from benchtui.worker.runtimes.torch.tensor_parts import is_plain
from benchtui.worker.runtimes.torch.training.data_parallel import ParallelTraining
from benchtui.worker.runtimes.torch.training.plain import Training, leaves_of
from benchtui.worker.workload import Workload

_CUDA_GRANULE_BYTES = 512
_MOST_ACCUMULATED = 64
_KEPT: tuple[Kind, ...] = ("weights", "gradients", "optimizer")
_GROWING: tuple[Kind, ...] = ("activations", "cache")


class _ImaginedRanks(TorchGroup):
    """The first rank, among others that exchange nothing."""

    def __init__(self, size: int) -> None:
        self.rank, self.local_rank, self.size, self._downloads = 0, 0, size, False

    def join(self, device: TorchDevice) -> None:
        store = torch_internals.FAKE_STORE.get()()
        dist.init_process_group("fake", rank=0, world_size=self.size, store=store)

    def barrier(self, flag: bool = False) -> bool:
        return flag

    def gather(self, value: float) -> list[float]:
        return [value] * self.size


def weigh_step(job: Job, build: Callable[[Job], Workload]) -> Weighed:
    job, is_cuda = _imagined(job), job.order.estimates_for == "cuda"
    ledger = Ledger(_CUDA_GRANULE_BYTES if is_cuda else 1)
    operators = HollowOperators(ledger)
    if is_cuda:
        take_cudas_kernels()
    torch.backends.mkldnn.enabled = False  # whose recurrent layers do not tell what they keep
    torch.backends.mha.set_fastpath_enabled(False)  # one operator, which hides what it allocates
    if (job.config.adapter, job.config.quantization) == ("lora", "int4-weights"):
        # It works in small chunks to save memory, and each would take as long here as the whole.
        torchao_internals.NF4_CHUNK.set(torchao_internals.NF4_MODULE.get(), LARGEST)
    gc.freeze()  # or each collection would walk every imported object
    with operators.running(), _explaining(operators):
        workload = build(job)
        assert isinstance(workload, ModelWorkload)
        job.check_all_applied()
        if isinstance(workload, ParallelTraining):
            workload.ddp.register_comm_hook(None, noop_hook)
        gc.collect()
        _label_what_is_built(ledger, workload, is_cuda=is_cuda)
        gc.freeze()
        operators.guessed_at = None
        weighed = _run(ledger, workload)
        record_size(job, workload.model)
        if job.source["kind"] == "builder":
            _confirm_label(job, workload)
    if operators.guessed_at:
        job.warn(Warn.VALUES_GUESSED, place=operators.guessed_at)
    return weighed


@contextlib.contextmanager
def _explaining(operators: HollowOperators) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        if re.search("NVIDIA driver|with CUDA enabled|No CUDA GPUs", str(error)):
            hint = "Have the builder take `device`, or leave the moving to benchtui."
            raise Unsupported(
                "It moves tensors to a GPU, and an estimate uses none.", hint
            ) from None
        if operators.guessed_at:
            reason = f"It read a value at {operators.guessed_at}, got 0, and raised {error!r}."
            raise Unsupported(reason, "Measure it with `benchtui run`.") from None
        raise


def _confirm_label(job: Job, workload: ModelWorkload) -> None:
    assert isinstance(workload.source, BuilderSource)
    if unread := sorted(workload.source.builder.unread.intersection(axes_with(Role.SIZE))):
        hint = "Use it, or remove it from the signature."
        raise Unsupported(f"The builder never reads {unread[0]}.", hint)
    if isinstance(workload, Training) and job.config.workers == 1:
        workload.confirm_training()


def _imagined(job: Job) -> Job:
    """With no weights to fetch, and torch's own kernel in place of another fused one."""
    config, changes = job.config, dict[str, Any]()
    if job.source["kind"] != "builder":
        changes["weights"] = "random"
        if (attention := config.get(Config.attention) or "") not in ("", "auto", "eager", "sdpa"):
            if not re.fullmatch("flash_attention_[234]", attention) or config.precision == "fp32":
                raise Unsupported(
                    f"An estimate cannot follow {attention} attention in {config.precision}.",
                    "Use sdpa or eager, or flash_attention_2 in 16 bits.",
                )
            changes["attention"] = "sdpa"
    job = replace(job, order=replace(job.order, config=config.changed(**changes)))
    job.apply(Config.workers)
    return replace(job, group=_ImaginedRanks(config.workers)) if config.workers > 1 else job


def _label_what_is_built(ledger: Ledger, workload: ModelWorkload, *, is_cuda: bool) -> None:
    module = module_of(workload.model)
    if module is not None and isinstance(workload, ParallelTraining):
        ledger.relabel_alive("gradients")  # DDP's buckets
        ledger.label([*module.parameters(), *module.buffers()], "weights")
    elif workload.feeder and workload.job.config.workers == 1:
        # What no module holds is the loader's dataset, which stays on the host.
        modules = [one for one in gc.get_objects() if issubclass(type(one), torch.nn.Module)]
        ledger.relabel_alive("elsewhere" if is_cuda else "activations")
        for one in modules:
            ledger.label([*one.parameters(False), *one.buffers(False)], "weights")
    if is_cuda and (slices := [one for one in tensors_in(workload.inputs.parts) if _is_slice(one)]):
        # Only the slice would be copied to the card.
        copies = map_tensors(torch.clone, workload.inputs.parts)
        ledger.label(slices, "elsewhere")
        workload.use_inputs(workload.inputs.with_parts(*copies))
    ledger.label(tensors_in(workload.inputs.parts), "activations")
    ledger.kind = "activations"


def _is_slice(tensor: torch.Tensor) -> bool:
    return is_plain(tensor) and tensor.untyped_storage().nbytes() > tensor.nbytes


def _run(ledger: Ledger, workload: ModelWorkload) -> Weighed:
    start, decoding_from = ledger.now, None

    def after_token(made: int) -> None:
        nonlocal decoding_from
        decoding_from = ledger.now if made == 1 else decoding_from

    if hasattr(workload, "after_token"):
        workload.after_token = after_token
    with (
        _training(ledger, workload)
        if isinstance(workload, Training)
        else _caching(ledger, workload)
    ) as optimizers:
        # A builder's first step may leave anything behind.
        for _ in range(2 if workload.job.source["kind"] == "builder" else 1):
            ledger.kind = "activations"
            workload.step()
        # Its own step may add up the gradients of many before it updates.
        for _ in range(_MOST_ACCUMULATED if workload.source.own_step else 0):
            if not optimizers:
                workload.step()
    if isinstance(workload, ParallelTraining):
        ledger.relabel_alive("gradients", was="activations")  # a second step makes new buckets
        ledger.label(tensors_in(workload.inputs.parts), "activations")
    kept, growing = ledger.most(start, _KEPT), ledger.most(start, _GROWING)
    config = getattr(module_of(workload.model), "config", None)
    text = getattr(config, "get_text_config", lambda: None)()
    can_generate = getattr(module_of(workload.model), "can_generate", lambda: False)()
    return Weighed(
        peak=ledger.most(start, get_args(Kind)),
        decoding=ledger.most(decoding_from, get_args(Kind)) if decoding_from else None,
        kept_bytes=kept.weights_bytes + kept.gradients_bytes + kept.optimizer_bytes,
        growing_bytes=growing.activations_bytes + growing.cache_bytes,
        is_decoder=can_generate and not getattr(config, "is_encoder_decoder", False),
        allocations=ledger.now - start,
        positions=getattr(text, "max_position_embeddings", None),
    )


@contextlib.contextmanager
def _training(ledger: Ledger, workload: Training) -> Iterator[dict[int, Any]]:
    optimizers: dict[int, Any] = {}

    @contextlib.contextmanager
    def around_backward(losses: list[torch.Tensor]) -> Iterator[None]:
        ledger.kind = "activations"
        yield
        leaves = (*workload.trained, *workload.weights_among(leaves_of(*losses)))
        ledger.label((leaf.grad for leaf in leaves if leaf.grad is not None), "gradients")

    def on_update(optimizer: Any) -> None:
        optimizers[id(optimizer)], ledger.kind = optimizer, "optimizer"
        if workload.job.config.parallelism == "fsdp" and workload.job.source["kind"] != "builder":
            for group in optimizer.param_groups:
                group["params"] = list(map(_local_shard, group["params"]))

    with training_tap(around_backward, on_update):
        yield optimizers
    ledger.backdate(tensors_in([optimizer.state for optimizer in optimizers.values()]))


def _local_shard(parameter: Any) -> Any:
    """Its one update allocates the same, without seconds of planning for sharded tensors."""
    shard = parameter.detach().to_local()
    shard.grad = None if parameter.grad is None else parameter.grad.to_local()
    return shard


@contextlib.contextmanager
def _caching(ledger: Ledger, workload: ModelWorkload) -> Iterator[None]:
    def label_cache(_: Any, __: Any, output: Any) -> None:
        for name in ("past_key_values", "cache_params") if isinstance(output, Mapping) else ():
            parts = parts_of(output.get(name), TENSORS)
            ledger.label((part.value for part in parts if part.kind is TENSORS), "cache")

    module = module_of(workload.model)
    with contextlib.nullcontext() if module is None else module.register_forward_hook(label_cache):
        yield
