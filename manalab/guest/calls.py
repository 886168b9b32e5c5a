# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The agent's socket, on which each labctl calls the lab. Its bytes are passed on unread."""

import os
import socket
from collections.abc import Callable

from . import protocol


class Calls:
    def __init__(self, tell_lab: Callable[[int, bytes], None]) -> None:
        self._tell_lab = tell_lab
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(protocol.CALL_SOCKET)
        self._listener.listen(socket.SOMAXCONN)
        os.chmod(protocol.CALL_SOCKET, 0o666)
        self._last_number = 0
        self._connections: dict[int, socket.socket] = {}
        # What each caller has yet to read. The agent must never wait for one.
        self._answers: dict[int, bytearray] = {}

    def sources(self) -> list[int]:
        return [each.fileno() for each in (self._listener, *self._connections.values())]

    def sinks(self) -> list[int]:
        return [each.fileno() for n, each in self._connections.items() if self._answers[n]]

    def answer(self, number: int, data: bytes) -> None:
        if number in self._answers:
            self._answers[number] += data

    def _exchange(self, number: int, readable: set[int], writable: set[int]) -> bool:
        """False once the caller has gone."""
        connection = self._connections[number]
        try:
            if connection.fileno() in writable:
                del self._answers[number][: connection.send(self._answers[number])]
            if connection.fileno() in readable:
                if not (data := connection.recv(protocol.CHUNK)):
                    return False
                self._tell_lab(number, data)
        except ConnectionError:
            return False
        return True

    def serve(self, readable: set[int], writable: set[int]) -> None:
        for number in list(self._connections):
            if not self._exchange(number, readable, writable):
                self._connections.pop(number).close()
                del self._answers[number]
                self._tell_lab(number, b"")
        if self._listener.fileno() in readable:
            connection, _ = self._listener.accept()
            connection.setblocking(False)
            self._last_number += 1
            self._connections[self._last_number] = connection
            self._answers[self._last_number] = bytearray()
