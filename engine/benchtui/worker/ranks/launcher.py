"""Stands between the parent and the ranks, and finds the rank to blame when a case goes wrong."""

from __future__ import annotations

import contextlib
import select
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, BinaryIO

from benchtui.spec.hosts import HostRanks, name_ranks
from benchtui.spec.protocol import (
    Build,
    Building,
    Built,
    Died,
    Downloading,
    Failed,
    Findings,
    Leave,
    Locate,
    Located,
    Meet,
    Order,
    Report,
)
from benchtui.spec.refusal import Refusal
from benchtui.spec.wire import decode, encode
from benchtui.worker.process.forking import Serve
from benchtui.worker.ranks.local import LocalRanks
from benchtui.worker.ranks.merging import merge
from benchtui.worker.ranks.remote import RemoteRanks
from benchtui.worker.runtimes import loader

# A rank's death reaches the others as an error, which may reach us before the death does.
_DEATH_WAIT_S = 0.3
_ANSWER_WAIT_S = 1.0


class _Dismissed(Exception):
    pass


class _Over(Exception):
    def __init__(self, report: Failed | Died) -> None:
        self.report = report


class Launcher:
    def __init__(self, order: Build, orders: BinaryIO, reports: BinaryIO, serve: Serve) -> None:
        self._order = order
        self._serve = serve
        self._orders = orders
        self._reports = reports
        self._hosts = [host for host in order.hosts for _ in range(host.ranks)]  # by rank
        self._nodes: list[LocalRanks | RemoteRanks] = []
        self._heard: list[list[Any]] = [[] for _ in self._hosts]  # and not yet passed on
        self._troubles: dict[int, Failed | Died] = {}  # in the order that they came
        self._places: dict[int, Located] = {}
        self._findings = Findings()

    def run(self) -> None:
        with contextlib.suppress(_Dismissed):
            self._relay()
            while True:
                self._read_order()
        remote = [node for node in self._nodes if isinstance(node, RemoteRanks)]
        for node in remote:
            node.end()
        for node in remote:
            node.wait()

    def _relay(self) -> None:
        """Returns when the case has gone wrong, and the parent has been told."""
        try:
            self._build()
            while True:
                self._send(self._next_order())
                self._report(self._merged())
        except _Over as over:
            self._report(over.report)
        except Refusal as refusal:
            self._report(Failed(refusal.status, refusal.reason, refusal.hint, self._findings))

    def _build(self) -> None:
        known_modules, hosts = set(sys.modules), self._order.hosts
        for index in range(1, len(hosts)):
            self._nodes.append(RemoteRanks(self._order, HostRanks(hosts, index)))
        self._nodes.append(local := LocalRanks(self._order, HostRanks(hosts, 0), self._serve))
        self._hear(local.listening())
        ports = zip(self._hosts, self._gather(), strict=True)
        self._send(Meet([f"{host.address}:{answer.port}" for host, answer in ports]))
        building = self._merged()
        assert isinstance(building, Building)
        self._findings = building.findings
        self._report(building)
        built = self._merged()
        assert isinstance(built, Built)
        self._findings = built.findings
        imported = loader.imported_since(known_modules) + built.imported
        self._report(replace(built, imported=imported))

    def _next_order(self) -> Order:
        # A `Locate` may cross with the answer that it was about.
        while isinstance(order := self._read_order(), Locate):
            pass
        return order

    def _read_order(self) -> Order:
        line = self._orders.readline()
        order: Order = decode(line) if line else Leave()
        if isinstance(order, Leave):
            raise _Dismissed
        return order

    def _send(self, order: Order) -> None:
        for node in self._nodes:
            node.send(order)

    def _merged(self) -> Report:
        return merge(self._gather(), [host.name for host in self._hosts])

    def _gather(self) -> list[Any]:
        while not self._troubles and not all(self._heard):
            if self._listen(None, self._orders.fileno()):
                self._read_order()
                raise _Over(self._who_hangs())
        if self._troubles:
            raise _Over(self._who_failed())
        return [heard.pop(0) for heard in self._heard]

    def _listen(self, wait_s: float | None, *also: int) -> bool:
        """Whether one of the other pipes can be read."""
        nodes = {pipe: node for node in self._nodes for pipe in node.pipes}
        readable = select.select([*nodes, *also], [], [], wait_s)[0]
        for pipe in nodes.keys() & readable:
            self._hear(nodes[pipe].read(pipe))
        return any(pipe in readable for pipe in also)

    def _listen_until(self, is_done: Callable[[], bool], wait_s: float) -> None:
        deadline = time.monotonic() + wait_s
        while not is_done() and (left_s := deadline - time.monotonic()) > 0:
            self._listen(left_s)

    def _hear(self, heard: Iterable[tuple[int, Report]]) -> None:
        for rank, report in heard:
            if isinstance(report, Failed | Died):
                self._troubles.setdefault(rank, report)
            elif isinstance(report, Located):
                self._places[rank] = report
            elif isinstance(report, Downloading):
                self._report(report)
            else:
                self._heard[rank].append(report)

    def _who_failed(self) -> Failed | Died:
        def ended() -> list[int]:
            return [rank for rank, trouble in self._troubles.items() if _is_death(trouble)]

        size = len(self._hosts)
        wait_s = _DEATH_WAIT_S if len(self._order.hosts) == 1 else _ANSWER_WAIT_S
        self._listen_until(lambda: bool(ended()) or len(self._troubles) == size, wait_s)
        rank = next(iter(ended() or self._troubles))
        if isinstance(first := self._troubles[rank], Died):
            return first
        failures = [each for each in self._troubles.values() if isinstance(each, Failed)]
        alike = [each for each in failures if each.reason == first.reason]
        # What all ranks say, or any would, is about the case.
        is_general = len(alike) == size or first.status in ("unsupported", "crashed")
        reason = first.reason if is_general else f"{self._name([rank])}: {first.reason}"
        return replace(first, reason=reason)

    def _who_hangs(self) -> Failed | Died:
        """The others wait for it at their next meeting, so it has been to the fewest."""
        late = [rank for rank, heard in enumerate(self._heard) if not heard]
        self._send(Locate())
        self._listen_until(lambda: self._places.keys() >= set(late), _ANSWER_WAIT_S)
        if self._troubles:
            return self._who_failed()
        # A rank that waits for others lets its threads run, and so can answer.
        if silent := [rank for rank in late if rank not in self._places]:
            reason = f"{self._name(silent)} stopped answering."
        else:
            fewest = min(self._places[rank].meetings for rank in late)
            stuck = [rank for rank in late if self._places[rank].meetings == fewest]
            places = {self._places[rank].place for rank in stuck}
            place = places.pop() if len(places) == 1 else None
            verb = "was" if len(stuck) == 1 else "were"
            where = f" at {place}" if place else ""
            reason = f"{self._name(stuck)} {verb} stuck{where}."
        return Failed("timeout", reason, "", self._findings)

    def _name(self, ranks: list[int]) -> str:
        return name_ranks(ranks, self._order.hosts)

    def _report(self, report: Report) -> None:
        self._reports.write(encode(report))
        self._reports.flush()


def _is_death(trouble: Failed | Died) -> bool:
    return isinstance(trouble, Died) or trouble.status == "crashed"
