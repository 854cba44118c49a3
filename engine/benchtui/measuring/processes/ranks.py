"""The parent's side of a data-parallel case: where its ranks go, and how they end."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

from benchtui.measuring.control import CaseEnded
from benchtui.measuring.processes.worker_process import WorkerProcess
from benchtui.spec.protocol import Failed, Host, Leave, Locate, Order, Report

_MOST_ON_A_NODE = 192  # each has five descriptors, and select() takes those below 1024
_LOCATE_WAIT_S = 5.0
_LEAVE_WAIT_S = 60.0


class Nodes(Protocol):
    """The machines over which ranks may be spread."""

    count: int

    def first(self, count: int) -> list[Host]:
        """This machine, and then others. Raises `CaseEnded`."""


class ThisNode:
    count = 1

    def first(self, count: int) -> list[Host]:
        return [Host()]


def place_ranks(workers: int, nodes: Nodes) -> list[Host]:
    """In blocks, as evenly as they go. One rank needs no hosts."""
    if workers == 1:
        return []
    if workers > _MOST_ON_A_NODE * nodes.count:
        reason = f"One machine takes at most {_MOST_ON_A_NODE} ranks."
        raise CaseEnded("unsupported", reason, "Lower workers, or raise slurm.nodes.")
    used = min(workers, nodes.count)
    each, extra = divmod(workers, used)
    hosts = [Host()] if used == 1 else nodes.first(used)
    return [replace(host, ranks=each + (index < extra)) for index, host in enumerate(hosts)]


def locate(launcher: WorkerProcess) -> str | None:
    """Which ranks are the cause of a timeout."""
    report = next(_last_words(launcher, Locate(), _LOCATE_WAIT_S), None)
    return report.reason if isinstance(report, Failed) else None


def dismiss(launcher: WorkerProcess) -> None:
    """Returns when the ranks on other nodes are gone."""
    launcher.thaw()
    for _ in _last_words(launcher, Leave(), _LEAVE_WAIT_S):
        pass


def _last_words(launcher: WorkerProcess, order: Order, wait_s: float) -> Iterator[Report]:
    """Its reports, until it ends or the time is up."""
    deadline = time.monotonic() + wait_s

    def check_deadline() -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    launcher.send(order)
    with contextlib.suppress(TimeoutError, CaseEnded):
        while True:
            yield launcher.receive(check_deadline)
