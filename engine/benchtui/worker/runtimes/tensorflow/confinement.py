"""Keeps the server of a rank to loopback, when all ranks are on one machine."""

from __future__ import annotations

import contextlib
import os
import socket
import stat
import sys
from collections.abc import Iterator
from ipaddress import IPv6Address, ip_address
from pathlib import Path

from benchtui.spec.refusal import Unsupported


def check_confinement() -> None:
    with contextlib.suppress(OSError), socket.socket() as trial:
        if sys.platform == "linux":
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
            return
    raise Unsupported(
        "TensorFlow's ranks listen on every network interface, and this system cannot keep "
        "them to loopback.",
        'That needs Linux 5.7 or later. Use framework = "torch", or workers = 1.',
    )


def confine(port: int) -> None:
    """The server listens on every interface whatever its address, and runs what it is sent."""
    mine = [own for own in _sockets() if own.getsockname()[1] == port]
    # The listeners come first, so that nobody slips in between.
    for own in mine:
        if own.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        own.close()
    for own in _sockets():
        with contextlib.suppress(OSError), own:
            if own.getsockname()[1] == port and not _is_loopback(own.getpeername()[0]):
                own.shutdown(socket.SHUT_RDWR)


def _sockets() -> Iterator[socket.socket]:
    """Copies of this process's internet sockets."""
    for entry in list(Path("/proc/self/fd").iterdir()):
        with contextlib.suppress(OSError):
            if stat.S_ISSOCK(os.fstat(int(entry.name)).st_mode):
                copy = socket.socket(fileno=os.dup(int(entry.name)))
                if copy.family in (socket.AF_INET, socket.AF_INET6):
                    yield copy


def _is_loopback(host: str) -> bool:
    address = ip_address(host)
    mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
    return (mapped or address).is_loopback
