"""Which ranks of a data-parallel case are on which host, and what they take of it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from benchtui.spec.protocol import Findings, Host
from benchtui.spec.records import Memory


@dataclass(frozen=True)
class HostRanks:
    """One node's part of a case."""

    hosts: list[Host]
    index: int

    @classmethod
    def of_rank(cls, hosts: list[Host], rank: int) -> HostRanks:
        each = (cls(hosts, index) for index in range(len(hosts)))
        return next(one for one in each if rank in one.ranks)

    @property
    def ranks(self) -> range:
        first = sum(host.ranks for host in self.hosts[: self.index])
        return range(first, first + self.hosts[self.index].ranks)

    @property
    def is_whole(self) -> bool:
        """Then the ranks meet on loopback."""
        return len(self.hosts) == 1


def name_ranks(ranks: list[int], hosts: list[Host]) -> str:
    """To start a sentence."""
    if len(ranks) == sum(host.ranks for host in hosts):
        return "All ranks"
    names = (hosts[HostRanks.of_rank(hosts, rank).index].name or "" for rank in ranks)
    nodes, numbers = ", ".join(dict.fromkeys(names)), ", ".join(map(str, ranks))
    named = f"Ranks {numbers}" if len(ranks) > 1 else f"Rank {numbers}"
    return f"{named} on {nodes}" if nodes else named


def host_peak_bytes(findings: Findings) -> int | None:
    """On the fullest node. Its ranks are forks, so what they held before the model counts once."""
    nodes: dict[str | None, list[Memory]] = defaultdict(list)
    for rank in findings.ranks:
        nodes[rank.node].append(rank.memory)
    totals = [_joint_peak(memories) for memories in nodes.values()]
    return max(totals, default=findings.memory.host_peak_bytes) or None


def _joint_peak(memories: list[Memory]) -> int:
    added = [memory.host_delta_bytes or 0 for memory in memories]
    before = ((m.host_peak_bytes or 0) - delta for m, delta in zip(memories, added, strict=True))
    return max(before) + sum(added)
