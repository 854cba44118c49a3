"""Turns a forked process into a worker."""

from __future__ import annotations

import os
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from . import cuda_driver, family, serving


def can_fork_libraries() -> bool:
    return sys.platform == "linux" and not cuda_driver.is_started()


def command(role: str, *arguments: int) -> list[str]:
    start = Path(__file__).with_name("start") / "__main__.py"
    return [sys.executable, "-u", str(start), role, *map(str, arguments)]


def become_worker(orders: int, reports: int) -> NoReturn:
    """In a new interpreter, where the libraries would not have survived the fork."""
    try:
        if not can_fork_libraries():
            os.set_inheritable(orders, True)
            os.set_inheritable(reports, True)
            os.execv(sys.executable, command("worker", orders, reports))
        family.keep_from_forks(orders, reports)
        serving.serve(orders, reports)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
