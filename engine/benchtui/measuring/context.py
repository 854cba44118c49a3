"""What a scenario has to work with: the run's settings, and a machine that gives it workers."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from benchtui.measuring.activity import Activity
from benchtui.measuring.checkouts import Checkouts
from benchtui.measuring.control import Control
from benchtui.measuring.conversion_store import ConversionStore
from benchtui.measuring.data_store import DataStore
from benchtui.measuring.events import Listener
from benchtui.measuring.pace import Pace
from benchtui.preset.cases import Case
from benchtui.preset.schema import Preset
from benchtui.results.session.limits import MaxBatch
from benchtui.results.statistics.doubts import Conditions
from benchtui.spec.axes import Config, as_a_step
from benchtui.spec.load import Load, Served
from benchtui.spec.protocol import Build, Order, Report
from benchtui.system.limits import available_memory_bytes

_MEMORY_SHARE = 0.9


class Worker(Protocol):
    """One fresh process for one case. It keeps its activity's observations up to date."""

    def ask(self, order: Order) -> Report:
        """The answer, or `CaseEnded`. A `Build` or a `Connect` starts the process."""

    def offer(self, load: Load) -> None:
        """Its reports then come from `poll`."""

    def poll(self, longest_s: float) -> Served | None: ...

    def freeze(self) -> None:
        """Stop all its threads, so that another worker has the machine to itself."""

    def thaw(self) -> None: ...

    def energy_j(self) -> float | None:
        """Its device's counter, where there is one."""

    def free_device_bytes(self) -> int | None: ...

    def used_share(self) -> float:
        """How full the host's memory, or its device's, is now. 1 where that is unknown."""

    def close(self) -> None:
        """Return once it is gone. It may be called at any time, and again."""


class PeakCache(Protocol):
    def read(self) -> float | None: ...

    def write(self, peak: float) -> None: ...


class Machine(Protocol):
    """All of the world that measuring touches, so that a scripted one can stand in for it."""

    def now_s(self) -> float: ...

    def pause(self, seconds: float) -> None: ...

    def in_use(self) -> AbstractContextManager[object]:
        """Around a whole run."""

    def worker(self, context: "RunContext", activity: Activity) -> Worker: ...

    def watching(self) -> AbstractContextManager[Conditions]:
        """What other work did during the block, known once it has ended."""

    def time_reference(self) -> tuple[float, float]:
        """How long fixed work takes just now: on one core, and in the cache that cores share."""

    def peak_cache(self, *conditions: object) -> PeakCache: ...


@dataclass(frozen=True)
class RunContext:
    preset: Preset
    emit: Listener
    control: Control
    machine: Machine
    data: DataStore
    output: Path | None = None  # the session's file, beside which traces go
    # The events emitted inside its block are saved together, or not at all.
    at_once: Callable[[], AbstractContextManager[None]] = nullcontext
    # What one case found out about the machine or its model, which later ones need not again.
    peaks: dict[str, float] = field(default_factory=dict)
    max_batches: dict[str, MaxBatch] = field(default_factory=dict)
    conversions: ConversionStore = field(default_factory=ConversionStore)
    checkouts: Checkouts = field(default_factory=Checkouts)
    _available_bytes: int = field(default_factory=available_memory_bytes)  # at the run's start

    @cached_property
    def pace(self) -> Pace:
        return Pace(self.machine.now_s)

    def order_for(self, case: Case, config: Config) -> Build:
        """To build a case, or a variant of it. Raises `CaseEnded`."""
        preset = self.preset
        order = Build(as_a_step(config), case.model, preset.measure.seed, preset.trust_remote_code)
        order = replace(order, swept=preset.swept_axes, serves=config.mode == "serve")
        if not preset.has_revisions:
            return order
        return self.checkouts.supplied(order, case, self.conversions)

    @property
    def memory_limit_bytes(self) -> int:
        limit = self.preset.measure.memory_limit
        return int(_MEMORY_SHARE * self._available_bytes) if limit == "auto" else limit
