"""What a test needs to know of processes that it did not start itself."""

import contextlib
import time

import psutil


def survivors(pids, timeout_s=5):
    """Those still running after the wait. A zombie has ended, whenever init may reap it."""

    def is_running(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

    deadline, alive = time.monotonic() + timeout_s, list(pids)
    while (alive := [*filter(is_running, alive)]) and time.monotonic() < deadline:
        time.sleep(0.02)
    return alive
