"""The timing loop, the same for every framework, mode and device."""

from __future__ import annotations

from collections import defaultdict
from time import perf_counter

from .protocol import Time, Timed
from .workload import Workload


def time_first_step(workload: Workload) -> tuple[Timed, object]:
    """The cold step holds compilation, and keeps its output so that it can be checked."""
    workload.reset()
    workload.device.synchronize()
    start = perf_counter()
    output = workload.step()
    workload.device.synchronize()
    return Timed([perf_counter() - start], {}, workload.device.memory_now()), output


def time_block(workload: Workload, order: Time) -> Timed:
    device, step = workload.device, workload.step
    synchronize, stop_timer = device.synchronize, device.stop_timer
    steps = range(order.steps_per_sample)
    samples_s: list[float] = []
    series: dict[str, list[float]] = defaultdict(list)
    for _ in range(order.samples):
        workload.reset()
        synchronize()
        device.start_timer()
        start = perf_counter()
        for _ in steps:
            step()
        stop_timer()
        synchronize()
        end = perf_counter()
        samples_s.append((end - start) / len(steps))
        device_s = device.timer_s()
        if device_s is not None:
            series["device_s"].append(device_s / len(steps))
        for name, seconds in workload.marks(start, end).items():
            series[name].append(seconds)
    return Timed(samples_s, series, device.memory_now())
