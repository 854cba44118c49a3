"""The timing loop, the same for every framework, mode and device."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean
from time import perf_counter, process_time, thread_time

from benchtui.spec.protocol import SeriesName, Time, Timed
from benchtui.worker.workload import Workload

# Waits for the other ranks, and says whether any of them is past its time.
LineUp = Callable[[bool], bool]


def time_first_step(workload: Workload, line_up: LineUp) -> tuple[Timed, object]:
    """The cold step holds compilation, and keeps its output so that it can be checked."""
    workload.reset()
    line_up(False)
    workload.device.synchronize()
    start = perf_counter()
    output = workload.step()
    workload.device.synchronize()
    return Timed([perf_counter() - start], {}, workload.device.memory_now()), output


def time_block(
    workload: Workload,
    order: Time,
    line_up: LineUp = bool,
    part: Callable[[], object] | None = None,
) -> Timed:
    """`part` is timed in place of the whole step."""
    device, steps = workload.device, order.steps_per_sample
    feeder, waits = workload.feeder, workload.waits
    if steps > 1 and (feeder or workload.restore_inputs):
        return _time_singly(workload, order, line_up)
    # Each call of ours inside the clock would show in a step of some microseconds.
    step = part or (workload.step if feeder else workload.bare_step())
    sample = device.to_completion(_repeated(step, steps))
    if waits:
        waits.take_s()
    samples_s: list[float] = []
    series: dict[SeriesName, list[float]] = defaultdict(list)
    began, thread_began, process_began = perf_counter(), thread_time(), process_time()
    reset_s, end, deadline = 0.0, began, began + (order.limit_s or math.inf)
    for _ in range(order.samples):
        if line_up(end > deadline):
            break
        reset_s -= perf_counter()
        workload.reset()
        device.synchronize()
        reset_s += perf_counter()
        device.start_timer()
        start = perf_counter()
        sample()
        end = perf_counter()
        samples_s.append((end - start) / steps)
        if feeder:
            samples_s[-1] += feeder.lead_s
            reset_s -= feeder.lead_s
            for name, amount in feeder.amounts.items():
                series[name].append(amount)
        if waits and (wait_s := waits.take_s()) is not None:
            series["wait_s"].append(wait_s / steps)
        device_s = device.timer_s()
        if device_s is not None:
            series["device_s"].append(device_s / steps)
        for name, seconds in workload.marks(start, end).items():
            series[name].append(seconds)
    block_s = max(perf_counter() - began, 1e-9)
    shares = (thread_time() - thread_began) / block_s, (process_time() - process_began) / block_s
    line_up(False)  # or an early report would wake the parent during another rank's step
    return Timed(samples_s, series, device.memory_now(), [], *shares, reset_s)


def _time_singly(workload: Workload, order: Time, line_up: LineUp) -> Timed:
    """For steps that each need a reset. A sample is still the mean of several."""
    steps = order.steps_per_sample
    singly = replace(order, samples=order.samples * steps, steps_per_sample=1)
    timed = time_block(workload, singly, line_up)

    def means(times: list[float]) -> list[float]:
        return [fmean(times[at : at + steps]) for at in range(0, len(times), steps)]

    series = {name: means(times) for name, times in timed.series.items()}
    return replace(timed, samples_s=means(timed.samples_s), series=series)


def _repeated(step: Callable[[], object], times: int) -> Callable[[], object]:
    def steps() -> None:
        for _ in range(times):
            step()

    return step if times == 1 else steps
