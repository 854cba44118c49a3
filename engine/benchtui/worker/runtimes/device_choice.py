"""From the `device` axis to a device, on either framework."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from benchtui.spec.axes import Config
from benchtui.spec.refusal import Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.job import Job
from benchtui.worker.ranks.group import Group
from benchtui.worker.workload import Device


class NamedDevice(Device):
    """A kind of device that a framework can list. The defaults describe a CPU."""

    kind = "cpu"
    missing_hint = ""

    def __init__(self, index: int = 0) -> None:
        self.index = index
        self.label = self.label_of(index)

    @classmethod
    def names(cls) -> list[str]:
        """One for each such device that the framework can use."""
        return ["CPU"]

    @classmethod
    def label_of(cls, index: int) -> str:
        """The value of the `device` axis."""
        return f"cuda:{index}" if cls.kind == "cuda" else cls.kind

    @classmethod
    def obstacle(cls) -> Unsupported | None:
        """Where it lists none: why, if the machine does have such a device."""
        return None

    def uuid(self) -> str | None:
        return None


SomeDevice = TypeVar("SomeDevice", bound=NamedDevice)


def choose_device(job: Job, kinds: Sequence[type[SomeDevice]], framework: str) -> SomeDevice:
    """`kinds` are in the order that `auto` prefers them."""
    wanted, _, number = job.apply(Config.device).partition(":")
    index = int(number or 0)
    kind = next(k for k in kinds if k.kind == wanted or (wanted == "auto" and k.names()))
    names = kind.names()
    if wanted == "auto" and (passed_over := first_obstacle(kinds[: kinds.index(kind)])):
        job.warn(Warn.GPU_PASSED_OVER, reason=passed_over.reason, hint=passed_over.hint)
    if index >= len(names):
        if obstacle := first_obstacle([kind]):
            raise obstacle
        seen = f"only {len(names)}" if names else "no"
        devices = "devices" if len(names) > 1 else "device"
        raise Unsupported(
            f"{framework} sees {seen} {wanted} {devices}.",
            f"{kind.missing_hint} `benchtui doctor` lists the devices.",
        )
    job.resolve(Config.device, kind.label_of(index))
    if job.group is not None and kind.kind != "cpu":
        _check_room(job.group, kind, index, framework)
        index += job.group.local_rank
    device = kind(index)
    job.findings.device_name = None if kind.kind == "cpu" else names[index]
    job.findings.device_uuid = device.uuid()
    return device


def _check_room(group: Group, kind: type[NamedDevice], first: int, framework: str) -> None:
    if (needed := len(group.share.ranks)) > (left := len(kind.names()) - first):
        where = f" from cuda:{first} on" if first else ""
        raise Unsupported(
            f"{needed} ranks need a GPU each, and {framework} sees only {left}{where}.",
            'Lower workers, or use device = "cpu". `benchtui doctor` lists the devices.',
        )


def first_obstacle(kinds: Sequence[type[NamedDevice]]) -> Unsupported | None:
    return next(filter(None, (kind.obstacle() for kind in kinds if not kind.names())), None)


def list_devices(kinds: Sequence[type[NamedDevice]]) -> dict[str, str]:
    return {kind.label_of(i): name for kind in kinds for i, name in enumerate(kind.names())}
