"""The memory that an estimate is held against."""

from dataclasses import dataclass

from benchtui.machine.telemetry import nvml
from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.preset.schema import Fit
from benchtui.spec.axes import Config
from benchtui.spec.cards import CARDS
from benchtui.spec.estimate import Imagined, Parts, total_of

# CUDA's context and its libraries' workspaces, or on a CPU the process itself.
_CONTEXT_BYTES: dict[Imagined, int] = {"cuda": 2**30, "cpu": 3 * 2**28}
_ALLOCATOR_SHARE = 0.1  # of what comes and goes, lost between the allocator's blocks


@dataclass(frozen=True)
class Room:
    device: Imagined
    limit_bytes: int
    title: str
    has_bf16: bool = True

    def allowance_bytes(self, peak: Parts) -> int:
        wasted_bytes = round(_ALLOCATOR_SHARE * (total_of(peak) - peak.weights_bytes))
        return _CONTEXT_BYTES[self.device] + wasted_bytes

    def needed_bytes(self, peak: Parts) -> int:
        return total_of(peak) + self.allowance_bytes(peak)

    def holds(self, peak: Parts) -> bool:
        return self.needed_bytes(peak) <= self.limit_bytes


def room_for(context: RunContext, config: Config) -> Room:
    asked, (kind, _, number) = context.preset.fit or Fit(), config.device.partition(":")
    size_bytes = None if asked.memory == "auto" else asked.memory
    if card := CARDS.get(asked.gpu):
        if kind == "cpu":
            reason = f"This case is for the CPU, so it cannot be fitted on a {card.title}."
            raise CaseEnded("unsupported", reason, "Add --device cuda, or leave --gpu out.")
        if not card.has_bf16 and config.precision.endswith(("bf16", "tf32")):
            reason = f"A {card.title} has no {config.precision.removeprefix('amp-')} hardware."
            raise CaseEnded("unsupported", reason, "Use fp16 or amp-fp16.")
        if not card.has_bf16 and config.table.get("attention", "").startswith("flash"):
            raise CaseEnded("unsupported", f"A {card.title} has no FlashAttention.", "Use sdpa.")
        title = f"your limit on {card.title}" if size_bytes else card.title
        return Room("cuda", size_bytes or card.mebibytes * 2**20, title, card.has_bf16)
    if size_bytes:
        return (
            _share_of_host(size_bytes, "the host", config.workers)
            if kind == "cpu"
            else Room("cuda", size_bytes, "a GPU")
        )
    here = [] if kind == "cpu" else nvml.visible_cards()[int(number or 0) :]
    if here and (total_bytes := here[0].read().total_bytes):
        return Room("cuda", total_bytes, here[0].name or "this GPU")
    if kind == "cuda":
        raise CaseEnded(
            "unsupported",
            f"This machine has no {config.device} to fit it on.",
            "Name a card with --gpu, or its size with --memory.",
        )
    return _share_of_host(context.memory_limit_bytes, "this machine", config.workers)


def _share_of_host(size_bytes: int, title: str, ranks: int) -> Room:
    """Each rank has a GPU to itself, but all share one host."""
    return Room("cpu", size_bytes // ranks, f"a rank's share of {title}" if ranks > 1 else title)
