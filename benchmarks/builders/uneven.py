"""Real work whose steps differ by design."""

import itertools
import queue
import random
import threading
import time
from typing import Any

import torch


def repeating(batch_size: int, pattern_ms: list[float]) -> tuple[Any, Any]:
    """Spins, so that its times are known."""
    times_ms = itertools.cycle(pattern_ms)

    def step() -> None:
        deadline = time.perf_counter() + next(times_ms) / 1000
        while time.perf_counter() < deadline:
            pass

    return step, ()


def with_slow_steps(every: int, times: int, in_order: bool, copy: int = 0) -> tuple[Any, Any]:
    """One step in `every` does its work `times` over: at equal gaps, or else at random."""
    layer, numbers, rng = torch.nn.Linear(512, 512), itertools.count(1), random.SystemRandom()

    def step(x: Any) -> Any:
        is_slow = (next(numbers) if in_order else rng.randrange(every)) % every == 0
        return [layer(x) for _ in range(16 * (times if is_slow else 1))][-1]

    return step, torch.randn(48, 512)


def prefetching(load_ms: float, copy: int = 0) -> tuple[Any, Any]:
    """Waits for a loader that works ahead, and is slower than the model."""
    layer, batches = torch.nn.Linear(512, 512), queue.Queue[Any](2)

    def load() -> None:
        while True:
            time.sleep(load_ms / 1000)
            batches.put(torch.ones(48, 512))

    threading.Thread(target=load, daemon=True).start()
    return (lambda: layer(batches.get())), ()
