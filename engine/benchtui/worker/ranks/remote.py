"""The ranks on another node of a Slurm job, which are reached through srun's stdin and stdout."""

from __future__ import annotations

import os
import select
import signal
import subprocess

from .. import forking
from ..protocol import Build, Failed, Findings, Order, Report, decode, encode
from ..refusal import Refusal
from .group import Share
from .local import Lines, LocalRanks, write_line

# The step shares its node with the job's own, and may use all that the job has there.
_SRUN = ("srun", "--overlap", "--whole", "--nodes=1", "--ntasks=1", "--mpi=none")


class RemoteRanks:
    def __init__(self, order: Build, share: Share) -> None:
        self._share = share
        self._name = share.hosts[share.index]["name"]
        (their_orders, self._orders), (reports, their_reports) = os.pipe(), os.pipe()
        self._reports = Lines(reports)
        self.pipes = [reports]
        node = forking.command("node", share.index)
        try:
            self._srun = subprocess.Popen(
                [*_SRUN, "--export=ALL", f"--nodelist={self._name}", *node],
                stdin=their_orders,
                stdout=their_reports,
                # Slurm expects it to answer, also while a comparison has this worker frozen.
                start_new_session=True,
            )
        except OSError as error:
            raise Refusal(
                f"srun cannot be started: {error.strerror}.", "Put it on the compute nodes' PATH."
            ) from None
        os.close(their_orders)
        os.close(their_reports)
        self.send(order)

    def send(self, order: Order) -> None:
        write_line(self._orders, encode(order))

    def end(self) -> None:
        """srun then cancels its step, and exits when that is gone."""
        self._srun.terminate()

    def wait(self) -> None:
        self._srun.wait()

    def read(self, pipe: int) -> list[tuple[int, Report]]:
        if (lines := self._reports.read()) is None:
            self.pipes = []
            reason = f"The Slurm step on {self._name} has ended."
            hint = "The case's log has srun's message. Every node needs the same Python and files."
            return [(self._share.ranks[0], Failed("crashed", reason, hint, Findings()))]
        # A site's task prolog may print here too.
        ours = (line.partition(b" ") for line in lines if b' {"kind": ' in line)
        return [(int(rank), decode(report)) for rank, _, report in ours]


def serve(index: int) -> None:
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
                ranks = LocalRanks(order, Share(order.hosts, index))
                forward(ranks.listening())
