"""The plainest timing loop, with nothing of benchtui's. `against_bare_loop.py` drives it.

Each line of input is the options of a model to build in a fresh process, then the sizes of the
blocks to time there, then an empty line.
"""

import importlib
import json
import os
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any


def serve(builder: Any, options: dict[str, int], execution: str) -> None:
    if hasattr(builder, "torch"):
        builder.torch.set_grad_enabled(False)
    model, batch = builder.build(**options)
    step = partial(builder.tf.function(model) if execution == "graph" else model, batch)
    step()
    warm_at = time.perf_counter() + 0.2
    while time.perf_counter() < warm_at:
        step()
    print("ready", flush=True)
    while line := sys.stdin.readline().strip():
        times = []
        for _ in range(int(line)):
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
        print(json.dumps(times), flush=True)


def main(framework: str) -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "builders"))
    builder = importlib.import_module(f"{framework}_stack")
    for line in sys.stdin:
        if os.fork() == 0:
            serve(builder, *json.loads(line))
            os._exit(0)
        os.wait()
        print("done", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
