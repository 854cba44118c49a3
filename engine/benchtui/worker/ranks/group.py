"""What a framework gives to a data-parallel case, in its `ranks` module."""

from __future__ import annotations

import contextlib
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

from ..protocol import Build, Host

LOOPBACK = "127.0.0.1"
# The parent ends a case that hangs. A framework's own limit would end one that is only frozen.
PATIENCE_S = 7 * 24 * 3600


@dataclass(frozen=True)
class Share:
    """One node's part of a case."""

    hosts: list[Host]
    index: int

    @classmethod
    def of_rank(cls, hosts: list[Host], rank: int) -> Share:
        shares = (cls(hosts, index) for index in range(len(hosts)))
        return next(share for share in shares if rank in share.ranks)

    @property
    def ranks(self) -> range:
        first = sum(host["ranks"] for host in self.hosts[: self.index])
        return range(first, first + self.hosts[self.index]["ranks"])

    @property
    def is_whole(self) -> bool:
        """Then the ranks meet on loopback."""
        return len(self.hosts) == 1


def name_ranks(ranks: list[int], hosts: list[Host]) -> str:
    """To start a sentence."""
    if len(ranks) == sum(host["ranks"] for host in hosts):
        return "All ranks"
    names = (hosts[Share.of_rank(hosts, rank).index]["name"] or "" for rank in ranks)
    nodes, numbers = ", ".join(dict.fromkeys(names)), ", ".join(map(str, ranks))
    return f"Rank{'s' * (len(ranks) > 1)} {numbers}{f' on {nodes}' * bool(nodes)}"


class Group(ABC):
    """The ranks of a case, as one of them sees them."""

    backend: str  # the library that carries the tensors

    def __init__(self, order: Build) -> None:
        assert order.rank is not None
        self.rank = order.rank
        self.size: int = order.config["workers"]
        self.share = Share.of_rank(order.hosts, order.rank)
        self.local_rank = self.share.ranks.index(order.rank)
        self.addresses = order.addresses
        self._downloads = order.config.get("weights") == "pretrained"

    @abstractmethod
    def join(self, device: Any) -> None:
        """Meet the other ranks, before the framework's first operation."""

    @abstractmethod
    def barrier(self) -> None:
        """Return when every rank has called this."""

    @abstractmethod
    def meetings(self) -> int:
        """How often this rank has arrived where it needs the others. Another thread asks."""

    @contextlib.contextmanager
    def downloading(self) -> Iterator[None]:
        """A node's first rank fetches the weights, and the rest find them in the cache."""
        if self._downloads and self.local_rank > 0:
            self.barrier()
        yield
        if self._downloads and self.local_rank == 0:
            self.barrier()


class Ranks(Protocol):
    """The functions of a framework's `ranks` module."""

    def start(
        self, share: Share, addresses: list[str], port: socket.socket, run: Callable[[], NoReturn]
    ) -> None:
        """Fork this node's ranks into `run`, with torchrun's variables set. It need not return.

        `port` is bound to the address of this node's first rank.
        """

    def group(self, order: Build) -> Group: ...
