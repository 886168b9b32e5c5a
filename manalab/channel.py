# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The lab's end of the line to the guest's agent, and the jobs that run over it."""

import itertools
import os
import queue
import signal
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from .errors import Timeout
from .guest import protocol

Sink = Callable[[bytes], object]


class Receiver(Protocol):
    """Takes the agent's frames about one job, on the channel's own thread."""

    def receive(self, kind: int, payload: bytes) -> None:
        ...


class Job:
    """A command in the guest. A sink that raises OSError closes that output for the command."""

    def __init__(self, channel: "Channel", number: int, stdout: Sink, stderr: Sink) -> None:
        self._channel = channel
        self._number = number
        self._sinks = {protocol.STDOUT: stdout, protocol.STDERR: stderr}
        self._input_pending = False
        # As in subprocess: minus the signal's number, if one ended it.
        self.status: int | None = None
        self.libraries: list[Path] = []

    def _send(self, kind: int, payload: bytes) -> None:
        self._channel.send(kind, self._number, payload)

    def receive(self, kind: int, payload: bytes) -> None:
        if kind == protocol.STDIN_TAKEN:
            self._input_pending = False
        elif kind == protocol.EXITED:
            status, *libraries = payload.split(b"\0")
            self.libraries = [Path(os.fsdecode(library)) for library in libraries]
            self.status = int(status)
            self._sinks.clear()
        elif kind in self._sinks:
            try:
                self._sinks[kind](payload)
            except OSError:
                del self._sinks[kind]
                self._send(protocol.DISCARD, bytes([kind]))

    def write(self, data: bytes, timeout: float | None = None) -> None:
        """Returns once the command's standard input has taken the data, or the command is over."""
        for start in range(0, len(data), protocol.CHUNK):
            end = start + protocol.CHUNK
            self._input_pending = True
            self._send(protocol.STDIN, data[start:end])
            self._channel.wait(
                lambda: not self._input_pending or self.status is not None,
                timeout,
                "the command did not read its input",
            )

    def close_stdin(self) -> None:
        self._send(protocol.STDIN, b"")

    def signal(self, number: int) -> None:
        self._send(protocol.SIGNAL, b"%d" % number)

    def resize(self, winsize: bytes) -> None:
        self._send(protocol.RESIZE, winsize)

    def wait(self, timeout: float | None) -> int:
        self._channel.wait(lambda: self.status is not None, timeout, "the command did not end")
        assert self.status is not None
        return self.status


class Channel:
    """`check` runs during every wait, and raises if the guest or the model has failed."""

    def __init__(self, connection: socket.socket, check: Callable[[], None]) -> None:
        self._connection = connection
        self._check = check
        self._jobs: dict[int, Receiver] = {}
        self._abandoned = False
        # Takes the number and the bytes of a labctl's connection, on the channel's own thread.
        self.on_call: Callable[[int, bytes], None] = lambda *_: None
        self._numbers = itertools.count(1)
        self._changed = threading.Condition()
        # Sent from a thread, so that a guest which has stopped reading blocks nobody.
        self._outgoing: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._listening_since: float | None = None
        self._agent_answered = False
        for loop in (self._receive_all, self._send_all):
            threading.Thread(target=loop, daemon=True).start()

    def close(self) -> None:
        self._outgoing.put(b"")

    def wait_for_agent(self) -> None:
        self.wait(lambda: self._agent_answered, None, "")

    def power_off(self) -> None:
        self.send(protocol.POWER_OFF)

    def abandon(self) -> None:
        """The guest was killed, and so were its jobs, and any that is started from now on."""
        self._abandoned = True
        for number in list(self._jobs):
            self._deliver(protocol.EXITED, number, b"%d" % -signal.SIGKILL)
        with self._changed:
            self._changed.notify_all()

    def _deliver(self, kind: int, number: int, payload: bytes) -> None:
        if kind == protocol.CALL:
            self.on_call(number, payload)
            return
        job = self._jobs.pop(number, None) if kind == protocol.EXITED else self._jobs.get(number)
        if job:
            job.receive(kind, payload)

    def silence(self) -> float:
        """Seconds without a word from the agent. Time spent on a slow sink is not its fault."""
        since = self._listening_since
        return 0 if since is None else time.monotonic() - since

    def _send_all(self) -> None:
        try:
            while frame := self._outgoing.get():
                self._connection.sendall(frame)
        except OSError:
            return  # QEMU has gone, which the next check reports.

    def _receive_all(self) -> None:
        buffer = bytearray()
        while True:
            self._listening_since = time.monotonic()
            try:
                data = self._connection.recv(1 << 16)
            except OSError:
                return
            if not data:
                return
            self._listening_since = None
            self._agent_answered = True
            buffer += data
            for frame in protocol.unpack(buffer):
                self._deliver(*frame)
            with self._changed:
                self._changed.notify_all()

    def send(self, kind: int, job: int = 0, payload: bytes = b"") -> None:
        self._outgoing.put(protocol.pack(kind, job, payload))

    def wait(self, done: Callable[[], object], timeout: float | None, failure: str) -> None:
        started = time.monotonic()
        with self._changed:
            while not done():
                self._check()
                if timeout is not None and time.monotonic() - started > timeout:
                    raise Timeout(f"{failure} in {timeout:g} s")
                self._changed.wait(0.2)

    def start(
        self,
        argv: Sequence[str | Path],
        directory: Path,
        environment: Mapping[str, str],
        sinks: tuple[Sink, Sink],
        mode: bytes,
    ) -> Job:
        number = self.new_number()
        job = Job(self, number, *sinks)
        variables = {os.fsencode(name): os.fsencode(value) for name, value in environment.items()}
        words = list(map(os.fsencode, argv))
        self.request(number, job, protocol.pack_request(mode, bytes(directory), variables, words))
        return job

    def new_number(self) -> int:
        return next(self._numbers)

    def request(self, number: int, receiver: Receiver, request: bytes) -> None:
        self._jobs[number] = receiver
        self.send(protocol.START, number, request)
        if self._abandoned:
            self.abandon()
