"""The timing loop, the same for every framework, mode and device."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from time import perf_counter

from benchtui.spec.protocol import SeriesName, Time, Timed
from benchtui.worker.workload import Workload


def time_first_step(workload: Workload, line_up: Callable[[], None]) -> tuple[Timed, object]:
    """The cold step holds compilation, and keeps its output so that it can be checked."""
    workload.reset()
    line_up()
    workload.device.synchronize()
    start = perf_counter()
    output = workload.step()
    workload.device.synchronize()
    return Timed([perf_counter() - start], {}, workload.device.memory_now()), output


def time_block(
    workload: Workload,
    order: Time,
    line_up: Callable[[], None] = lambda: None,
    part: Callable[[], object] | None = None,
) -> Timed:
    """`line_up` waits for the other ranks. `part` is timed in place of the whole step."""
    device, steps = workload.device, order.steps_per_sample
    # Each call of ours inside the clock would show in a step of some microseconds.
    sample = device.to_completion(_repeated(part or workload.bare_step(), steps))
    samples_s: list[float] = []
    series: dict[SeriesName, list[float]] = defaultdict(list)
    for _ in range(order.samples):
        workload.reset()
        line_up()
        device.synchronize()
        device.start_timer()
        start = perf_counter()
        sample()
        end = perf_counter()
        samples_s.append((end - start) / steps)
        device_s = device.timer_s()
        if device_s is not None:
            series["device_s"].append(device_s / steps)
        for name, seconds in workload.marks(start, end).items():
            series[name].append(seconds)
    line_up()  # or an early report would wake the parent during another rank's step
    return Timed(samples_s, series, device.memory_now())


def _repeated(step: Callable[[], object], times: int) -> Callable[[], object]:
    def steps() -> None:
        for _ in range(times):
            step()

    return step if times == 1 else steps
