"""Ranks on PyTorch: torchrun's agent starts them, and they meet through gloo or NCCL."""

from __future__ import annotations

import os
import socket
import sys
from collections.abc import Callable
from datetime import timedelta
from typing import NoReturn

import torch
import torch.distributed as dist
from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs
from torch.distributed.launcher.api import LaunchConfig, elastic_launch

from benchtui.spec.hosts import HostRanks
from benchtui.spec.protocol import Build
from benchtui.spec.refusal import Unsupported
from benchtui.worker.ranks.group import PATIENCE_S, Group
from benchtui.worker.runtimes.torch import torch_internals
from benchtui.worker.runtimes.torch.devices import TorchDevice

_PATIENCE = timedelta(seconds=PATIENCE_S)


def start(
    share: HostRanks, addresses: list[str], port: socket.socket, run: Callable[[], NoReturn]
) -> None:
    if share.is_whole:
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    # NCCL's monitor would take a rank that a comparison has frozen for a hung one.
    os.environ["TORCH_NCCL_ENABLE_MONITORING"] = "0"
    host, _, number = addresses[0].rpartition(":")
    # The agent's store would listen on every interface, but it shares one that has its port.
    _store = share.index == 0 and dist.TCPStore(
        host,
        int(number),
        is_master=True,
        wait_for_workers=False,
        multi_tenant=True,
        master_listen_fd=port.fileno(),
    )
    config = LaunchConfig(
        min_nodes=len(share.hosts),
        max_nodes=len(share.hosts),
        nproc_per_node=len(share.ranks),
        run_id="benchtui",
        rdzv_backend="static",
        rdzv_endpoint=addresses[0],
        rdzv_configs={"rank": share.index, "timeout": PATIENCE_S},
        max_restarts=0,
        monitor_interval=PATIENCE_S,  # so that it never wakes during a step
        start_method="fork",
        logs_specs=DefaultLogsSpecs(os.devnull),
    )
    elastic_launch(config, run)()


class TorchGroup(Group):
    _is_joined = False

    def join(self, device: TorchDevice) -> None:
        self.backend = "nccl" if device.kind == "cuda" else "gloo"
        if not dist.is_backend_available(self.backend):
            raise Unsupported(
                f"This build of torch has no {self.backend}.", "Use workers = 1, or another build."
            )
        self._device = device.torch
        on_gpu = {"device_id": device.torch} if device.kind == "cuda" else {}
        dist.init_process_group(self.backend, timeout=_PATIENCE, **on_gpu)
        self._is_joined = True

    def barrier(self, flag: bool = False) -> bool:
        flags = torch.tensor([float(flag)], dtype=torch.float32, device=self._device)
        dist.all_reduce(flags)
        return bool(flags.item())

    def meetings(self) -> int:
        if not self._is_joined:
            return 0
        try:
            return int(torch_internals.COLLECTIVES_STARTED.get()(dist.group.WORLD))
        except Unsupported as moved:
            print(moved.reason, moved.hint, file=sys.stderr)
            return 0  # so the timeout names every late rank

    def gather(self, value: float) -> list[float]:
        """Each rank's value."""
        own = torch.tensor([value], dtype=torch.float64, device=self._device)
        values = [torch.empty_like(own) for _ in range(self.size)]
        dist.all_gather(values, own)
        return [float(each) for each in values]


def group(order: Build) -> Group:
    return TorchGroup(order)
