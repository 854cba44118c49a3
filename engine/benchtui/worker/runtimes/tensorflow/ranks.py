"""Ranks on TensorFlow: a process for each, joined in a MultiWorkerMirroredStrategy."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from collections.abc import Callable
from typing import Any, NoReturn

import tensorflow as tf

from benchtui.spec.hosts import HostRanks
from benchtui.spec.protocol import Build
from benchtui.worker.ranks.group import Group
from benchtui.worker.runtimes.tensorflow import tensorflow_internals
from benchtui.worker.runtimes.tensorflow.confinement import check_confinement, confine
from benchtui.worker.runtimes.tensorflow.devices import TensorFlowDevice

_POLL_S = 0.005


def start(
    share: HostRanks, addresses: list[str], port: socket.socket, run: Callable[[], NoReturn]
) -> None:
    """TensorFlow has no launcher of its own."""
    for local_rank, rank in enumerate(share.ranks):
        if os.fork() == 0:
            numbers = {"RANK": rank, "LOCAL_RANK": local_rank, "WORLD_SIZE": len(addresses)}
            os.environ.update({name: str(number) for name, number in numbers.items()})
            run()


class TensorFlowGroup(Group):
    _barriers = 0
    _arrivals: Any = None

    def join(self, device: TensorFlowDevice) -> None:
        if self.share.is_whole:
            check_confinement()
        communication = tf.distribute.experimental.CommunicationImplementation
        self.backend = "nccl" if device.kind == "cuda" else "grpc"
        # Both watch the peers by heartbeat, and would end a case that a comparison has frozen.
        # The service would also keep the server below unconfined until every rank had come.
        context = tensorflow_internals.EAGER_CONTEXT.get()()
        tensorflow_internals.CONFIGURE_COORDINATION.of(context)(service_type="")
        tensorflow_internals.CHECKS_HEALTH.set(
            tensorflow_internals.COLLECTIVE_STRATEGY.get(), False
        )
        self.strategy = tf.distribute.MultiWorkerMirroredStrategy(
            tf.distribute.cluster_resolver.SimpleClusterResolver(
                tf.train.ClusterSpec({"worker": self.addresses}),
                task_type="worker",
                task_id=self.rank,
                num_accelerators={"GPU": int(device.kind == "cuda")},
                rpc_layer="grpc",
            ),
            tf.distribute.experimental.CommunicationOptions(
                implementation=communication.NCCL if device.kind == "cuda" else communication.RING
            ),
        )
        if self.share.is_whole:
            confine(int(self.addresses[self.rank].rpartition(":")[2]))
        self._barriers += 1
        for address in self.addresses:
            _await_server(address)
        with tf.device("CPU:0"):
            self._arrivals = tf.Variable(0, dtype=tf.int64, trainable=False)
        meet = tf.function(lambda flag: self.reduce("SUM", [flag]), autograph=False)
        self._flags = tf.constant(0.0), tf.constant(1.0)
        self._meet = meet.get_concrete_function(self._flags[0])  # a graph also in an eager case
        self.barrier()

    def barrier(self, flag: bool = False) -> bool:
        self._barriers += 1
        return bool(self._meet(self._flags[flag])[0].numpy())

    def meetings(self) -> int:
        return self._barriers + (0 if self._arrivals is None else int(self._arrivals.numpy()))

    def arrive(self, gradients: list[Any]) -> None:
        """Counts a meeting once these are computed. The exchange does not wait for the count."""
        with tf.control_dependencies(gradients), tf.device("CPU:0"):
            self._arrivals.assign_add(1, read_value=False)

    def run(self, function: Callable[[], Any]) -> Any:
        """As this rank's replica."""
        results = self.strategy.run(tf.autograph.experimental.do_not_convert(function))
        return self.strategy.experimental_local_results(results)[0]

    def reduce(self, how: str, values: list[Any]) -> list[Any]:
        reduced: list[Any] = self.run(lambda: all_reduce(how, values))
        return reduced

    def gather(self, value: float) -> list[float]:
        """Each rank's value."""
        own = [value if rank == self.rank else 0.0 for rank in range(self.size)]
        return list(self.add_up([tf.constant(own, tf.float64)])[0].numpy())

    def add_up(self, values: list[Any]) -> list[Any]:
        """Once, outside a step. Done eagerly, it would fill the log with warnings."""
        self._barriers += 1
        graph = tf.function(lambda given: self.reduce("SUM", given), autograph=False)
        totals: list[Any] = graph(values)
        return totals


def group(order: Build) -> Group:
    return TensorFlowGroup(order)


def all_reduce(how: str, values: list[Any]) -> list[Any]:
    """Within `run`."""
    # A collective needs each value to have a device, which a graph's argument has not.
    placed = [tf.identity(value) for value in values]
    return list(tf.distribute.get_replica_context().all_reduce(how, placed))


def _await_server(address: str) -> None:
    """gRPC would back off for a second or more after it was refused."""
    host, _, port = address.rpartition(":")
    while True:
        with contextlib.suppress(ConnectionRefusedError):
            socket.create_connection((host, int(port))).close()
            return
        time.sleep(_POLL_S)
