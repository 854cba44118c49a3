"""What a framework gives to a data-parallel case, in its `ranks` module."""

from __future__ import annotations

import contextlib
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Protocol

from benchtui.spec.axes import Config
from benchtui.spec.hosts import HostRanks
from benchtui.spec.protocol import Build

# The parent ends a case that hangs. A framework's own limit would end one that is only frozen.
PATIENCE_S = 7 * 24 * 3600


class Group(ABC):
    """The ranks of a case, as one of them sees them."""

    backend: str  # the library that carries the tensors

    def __init__(self, order: Build) -> None:
        assert order.rank is not None
        self.rank = order.rank
        self.size = order.config.workers
        self.share = HostRanks.of_rank(order.hosts, order.rank)
        self.local_rank = self.share.ranks.index(order.rank)
        self.addresses = order.addresses
        self._downloads = order.config.get(Config.weights) == "pretrained"

    @abstractmethod
    def join(self, device: Any) -> None:
        """Meet the other ranks, before the framework's first operation."""

    @abstractmethod
    def barrier(self, flag: bool = False) -> bool:
        """Return when every rank has called this, and say whether any raised its flag."""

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
    """The functions of a runtime's `ranks` module."""

    def start(
        self,
        share: HostRanks,
        addresses: list[str],
        port: socket.socket,
        run: Callable[[], NoReturn],
    ) -> None:
        """Fork this node's ranks into `run`, with torchrun's variables set. It need not return.

        `port` is bound to the address of this node's first rank.
        """

    def group(self, order: Build) -> Group: ...
