"""Cases that cost next to nothing, so that benchtui's own work shows."""

import subprocess
from typing import Any

import torch


def build(batch_size: int) -> Any:
    return torch.nn.Linear(8, 8), torch.ones(batch_size, 8)


def unruly(batch_size: int) -> Any:
    """Fills its log, which makes the session grow, and leaves a daemon behind."""
    print("a line of a talkative model\n" * 300)
    subprocess.run("sleep 60 &", shell=True, start_new_session=True)
    return build(batch_size)
