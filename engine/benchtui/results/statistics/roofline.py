"""How near a step is to its device's limits, and which of them holds it back."""

from dataclasses import dataclass

from benchtui.results.session.limits import Bound, Roofline
from benchtui.spec.profile import Flops, Layer
from benchtui.spec.records import Memory

# A whole model that reaches this share of a peak is doing little else.
_NEAR = 1 / 3
_TABLES = ("Embedding", "EmbeddingBag")


@dataclass(frozen=True)
class Demand:
    """What a case asks of its device."""

    flops: Flops
    step_s: float
    held_bytes: int  # each of which a step reads or writes at least once
    decode_bytes_per_s: float | None = None

    @property
    def flops_per_s(self) -> float:
        return self.flops.total / self.step_s

    def needs_bandwidth(self, peak_flops_per_s: float) -> bool:
        is_busy = self.flops_per_s >= _NEAR * peak_flops_per_s
        return self.decode_bytes_per_s is not None or not is_busy


def touched_bytes(memory: Memory, layers: list[Layer]) -> int:
    """A step's tensors, less the embedding tables, of which it reads only a few rows."""
    if not (layers and layers[0].parameters):
        return memory.tensor_bytes
    tables = sum(one.parameters for one in layers if one.kind.endswith(_TABLES) and not one.flops)
    share = min(1.0, tables / layers[0].parameters)
    return memory.tensor_bytes - int(share * (memory.weights_bytes or 0))


def roofline(demand: Demand, peak_flops: float | None, peak_bytes: float | None) -> Roofline:
    compute = demand.flops_per_s / peak_flops if peak_flops else None
    decoding = demand.decode_bytes_per_s
    traffic = (decoding or demand.held_bytes / demand.step_s) / peak_bytes if peak_bytes else None
    if not decoding and traffic and traffic > 1:
        traffic = None  # so the step does not touch all that it holds, or it stays in a cache
    return Roofline(
        flops_per_s=demand.flops_per_s,
        peak_flops_per_s=peak_flops,
        compute_share=compute,
        bytes_per_s=decoding,
        peak_bytes_per_s=peak_bytes,
        bandwidth_share=traffic if decoding else None,
        bound=_bound(compute, traffic, is_counted=not demand.flops.uncounted),
    )


def _bound(compute: float | None, traffic: float | None, *, is_counted: bool) -> Bound | None:
    if compute is None:
        return None
    if compute >= max(_NEAR, traffic or 0):
        return "compute"
    if traffic is None or not is_counted:
        return None
    return "memory" if traffic >= _NEAR else "overhead"
