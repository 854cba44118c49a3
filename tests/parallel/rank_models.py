"""Builders that behave differently on each rank, and leave notes of what they saw."""

import ctypes
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

# With the learning rate of 1e-6, SGD lowers the weight by the mean of 1 + rank.
INPUT = 1e6
START = 100.0
HELD = []


def rank():
    return int(os.environ.get("RANK", 0))


def note(folder, kind, value):
    with Path(folder, f"{kind}-{rank()}").open("a") as file:
        print(json.dumps(value), file=file)


def notes(folder, kind):
    """Each rank's, in order."""
    files = sorted(Path(folder).glob(f"{kind}-*"))
    return [[json.loads(line) for line in file.read_text().splitlines()] for file in files]


def build(framework, folder, batch_size=1, fault=None, at=4, nap_s=0.0, hold_mib=0, sparse=False):
    """One weight, whose gradient is the input. The last rank meets `fault` in its `at`th call."""
    note(folder, "pid", os.getpid())
    note(folder, "node", os.environ.get("SLURMD_NODENAME"))
    is_last = rank() == int(os.environ.get("WORLD_SIZE", 1)) - 1
    HELD.append(b"x" * (hold_mib * 2**20))
    calls = itertools.count(1)

    def on_call():
        if is_last and nap_s:
            time.sleep(nap_s)
        if is_last and fault and next(calls) >= at:
            FAULTS[fault]()

    if is_last and fault and at == 0:
        FAULTS[fault]()
    return (_torch if framework == "torch" else _tensorflow)(folder, batch_size, on_call, sparse)


def _torch(folder, batch_size, on_call, sparse):
    import torch
    from torch.optim.optimizer import register_optimizer_step_pre_hook

    note(folder, "random", torch.rand(()).item())
    model = torch.nn.Embedding(1, 1, sparse=True) if sparse else torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.constant_(model.weight, START + 7 * rank())
    model.unused = torch.nn.Linear(1, 1)
    model.register_forward_hook(lambda *_: on_call())
    register_optimizer_step_pre_hook(lambda *_: note(folder, "weight", model.weight.item()))
    if sparse:
        return model, torch.tensor([0]), lambda row: row.sum() * INPUT * (1 + rank())
    return model, torch.full((batch_size, 1), INPUT * (1 + rank()))


def _tensorflow(folder, batch_size, on_call, sparse):
    import tensorflow as tf

    note(folder, "random", float(tf.random.uniform(())))
    weight = tf.Variable([[START + 7 * rank()]])

    def observe(value):
        note(folder, "weight", value.item())
        on_call()
        return value

    def model(x):
        seen = tf.numpy_function(observe, [weight], tf.float32)
        with tf.control_dependencies([seen]):
            return x @ (tf.gather(weight, [0]) if sparse else weight)

    return model, tf.fill((batch_size, 1), INPUT * (1 + rank()))


def hang():
    time.sleep(600)


def fail():
    raise ValueError("only here")


FAULTS = {
    "raise": fail,
    "hang": hang,
    "hang holding the GIL": lambda: ctypes.PyDLL(None).sleep(600),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "exit": lambda: os._exit(0),
    "sys.exit": lambda: sys.exit(3),
}


def listeners(pids):
    """The address of each socket that these listen on, with the interface it is tied to."""
    listed = subprocess.run(["ss", "-Hltnp"], capture_output=True, text=True, check=True).stdout
    rows = (line.split() for line in listed.splitlines())
    return [row[3] for row in rows if any(f"pid={pid}," in row[-1] for pid in pids)]
