# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Serves each labctl that calls from a guest, and joins it to the command that it runs on a node.

The frames go through the agents, and not the switch, so no fault of the network touches them.
"""

import os
import signal
import threading
from pathlib import Path

from . import labctl
from .cluster import Cluster
from .errors import LabError
from .guest import protocol
from .machine import Machine


class _Call:
    def __init__(self, cluster: Cluster, origin: Machine, number: int) -> None:
        self._cluster = cluster
        self._origin = origin
        self._number = number
        self._received = bytearray()
        self._program = "labctl"
        self._lock = threading.RLock()
        self._target: tuple[Machine, int] | None = None
        # For the command, from before it started.
        self._early_frames: list[tuple[int, bytes]] = []

    def _answer(self, kind: int, payload: bytes = b"") -> None:
        self._origin.channel.send(protocol.CALL, self._number, protocol.pack(kind, 0, payload))

    def _complain(self, message: str) -> None:
        self._answer(protocol.STDERR, os.fsencode(f"{self._program}: {message}\n"))

    def _forward(self, kind: int, payload: bytes) -> None:
        with self._lock:
            if self._target:
                self._target[0].channel.send(kind, self._target[1], payload)
            else:
                self._early_frames.append((kind, payload))

    def take(self, data: bytes) -> None:
        """Bytes from the caller."""
        self._received += data
        for kind, _, payload in protocol.unpack(self._received):
            if kind == protocol.START:
                # It may wait for the guest, whose frames this thread must go on reading.
                threading.Thread(target=self._obey, args=[payload], daemon=True).start()
            else:
                self._forward(kind, payload)

    def hang_up(self) -> None:
        """The caller has gone, and a command that is still running goes with it."""
        self._forward(protocol.SIGNAL, b"%d" % signal.SIGKILL)

    def receive(self, kind: int, payload: bytes) -> None:
        """A frame from the command."""
        if kind == protocol.EXITED:
            with self._lock:
                if self._target and self._target[0].killed:
                    self._complain(f"{self._target[0].name} was killed")
                self._target = None
        self._answer(kind, payload)

    def _start(
        self, remote: labctl.Remote, directory: bytes, environment: dict[bytes, bytes]
    ) -> None:
        target = self._cluster.live_machine(remote.node)
        # The folder of a traced job is not on the other nodes.
        if Path(os.fsdecode(environment.get(b"LD_DEBUG_OUTPUT", b""))).is_relative_to(
            protocol.TRACES
        ):
            del environment[b"LD_DEBUG_OUTPUT"]
            environment.pop(b"LD_DEBUG", None)
        argv = [os.fsencode(word) for word in (*self._cluster.entering(remote.node), *remote.argv)]
        request = protocol.pack_request(protocol.PACED, directory, environment, argv)
        number = target.channel.new_number()
        with self._lock:
            self._target = target, number
            target.channel.request(number, self, request)
            for kind, payload in self._early_frames:
                target.channel.send(kind, number, payload)
        self._answer(protocol.STDIN_TAKEN)

    def _obey(self, request: bytes) -> None:
        _, directory, environment, argv = protocol.unpack_request(request)
        self._program, *words = map(os.fsdecode, argv)
        status = 0
        try:
            outcome = labctl.obey(self._cluster, self._program, words)
            if isinstance(outcome, labctl.Remote):
                return self._start(outcome, directory, environment)
            self._answer(protocol.STDOUT, outcome.encode())
        except (LabError, OSError) as error:
            self._complain(str(error))
            status = getattr(error, "status", LabError.status)
        self._answer(protocol.EXITED, b"%d" % status)


def _serve_guest(cluster: Cluster, guest: Machine) -> None:
    calls: dict[int, _Call] = {}

    def on_call(number: int, data: bytes) -> None:
        if data:
            calls.setdefault(number, _Call(cluster, guest, number)).take(data)
        elif call := calls.pop(number, None):
            call.hang_up()

    def on_kill() -> None:
        for number in list(calls):
            on_call(number, b"")

    guest.channel.on_call = on_call
    guest.on_kill = on_kill


def serve(cluster: Cluster) -> None:
    """From now on, and on the threads of the guests' channels."""
    for guest in cluster.machines:
        _serve_guest(cluster, guest)
