"""Turns a forked process into a worker."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Callable
from typing import NoReturn

from benchtui.system import child_processes, cuda_driver
from benchtui.system.interpreters import worker_command

Serve = Callable[[int, int], None]  # obeys the orders on one pipe, and reports on the other

_forked_after_cuda = False


def can_fork_libraries() -> bool:
    return sys.platform == "linux" and not (_forked_after_cuda or cuda_driver.is_started())


def _note_cuda() -> None:
    """In the child it is too late to ask: there the driver says that it never started."""
    global _forked_after_cuda
    _forked_after_cuda = _forked_after_cuda or cuda_driver.is_started()


os.register_at_fork(before=_note_cuda)


def become_worker(orders: int, reports: int, serve: Serve) -> NoReturn:
    """In a new interpreter, where the libraries would not have survived the fork."""
    try:
        if not can_fork_libraries():
            os.set_inheritable(orders, True)
            os.set_inheritable(reports, True)
            os.execv(sys.executable, worker_command(sys.executable, "worker", orders, reports))
        child_processes.keep_from_forks(orders, reports)
        serve(orders, reports)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
