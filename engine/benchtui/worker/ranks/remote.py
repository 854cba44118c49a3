"""The ranks on another node, which are reached through its launcher's stdin and stdout."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import sys

from benchtui.spec.hosts import HostRanks
from benchtui.spec.protocol import Build, Failed, Findings, Order, Report
from benchtui.spec.refusal import Refusal
from benchtui.spec.wire import LINE_START, decode, encode
from benchtui.system.interpreters import worker_command
from benchtui.worker.process.forking import Serve
from benchtui.worker.ranks.local import Lines, LocalRanks, write_line


class RemoteRanks:
    def __init__(self, order: Build, share: HostRanks) -> None:
        self._share = share
        host = share.hosts[share.index]
        self._name, self._program = host.name, host.launcher[0]
        (their_orders, self._orders), (reports, their_reports) = os.pipe(), os.pipe()
        self._reports = Lines(reports)
        self.pipes = [reports]
        node = worker_command(sys.executable, "node", share.index)
        try:
            self._launcher = subprocess.Popen(
                [*host.launcher, *node],
                stdin=their_orders,
                stdout=their_reports,
                # The cluster expects it to answer, also while a comparison has this worker frozen.
                start_new_session=True,
            )
        except OSError as error:
            raise Refusal(
                f"{self._program} cannot be started: {error.strerror}.",
                "Put it on the compute nodes' PATH.",
            ) from None
        os.close(their_orders)
        os.close(their_reports)
        self.send(order)

    def send(self, order: Order) -> None:
        write_line(self._orders, encode(order))

    def end(self) -> None:
        """The launcher then ends its program, and exits when that is gone."""
        self._launcher.terminate()

    def wait(self) -> None:
        self._launcher.wait()

    def read(self, pipe: int) -> list[tuple[int, Report]]:
        if (lines := self._reports.read()) is None:
            self.pipes = []
            reason = f"{self._program} on {self._name} has ended."
            hint = "The case's log has its message. Every node needs the same Python and files."
            return [(self._share.ranks[0], Failed("crashed", reason, hint, Findings()))]
        # A site's task prolog may print here too.
        ours = (line.partition(b" ") for line in lines if b" " + LINE_START in line)
        return [(int(rank), decode(report)) for rank, _, report in ours]


def serve_node(index: int, serve: Serve) -> None:
    """The other end. It takes its ranks with it when its orders end."""
    orders, reports = Lines(os.dup(0)), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)
    ranks: LocalRanks | None = None

    def forward(heard: list[tuple[int, Report]]) -> None:
        for rank, report in heard:
            write_line(reports, b"%d %s" % (rank, encode(report)))

    while True:
        pipe = select.select([orders.fd, *(ranks.pipes if ranks else ())], [], [])[0][0]
        if ranks and pipe != orders.fd:
            forward(ranks.read(pipe))
            continue
        if (lines := orders.read()) is None:
            os.killpg(0, signal.SIGKILL)
        for order in map(decode, lines or ()):
            if ranks:
                ranks.send(order)
            else:
                ranks = LocalRanks(order, HostRanks(order.hosts, index), serve)
                forward(ranks.listening())
