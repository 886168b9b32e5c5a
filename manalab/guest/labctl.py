# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""labctl in a guest. It hands its arguments to the lab, and relays the streams and the status."""

import os
import select
import signal
import socket
import sys

from . import protocol

_FORWARDED = (
    signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2,
)  # fmt: skip
_DESCRIPTORS = {protocol.STDOUT: 1, protocol.STDERR: 2}


def _write(descriptor: int, data: bytes) -> None:
    while data:
        select.select([], [descriptor], [])  # The caller may have made it non-blocking.
        try:
            written = os.write(descriptor, data)
        except BlockingIOError:
            continue
        data = data[written:]


def _read_input() -> bytes:
    try:
        return os.read(0, protocol.CHUNK)
    except OSError:  # As in the background of a terminal.
        return b""


def _watch_signals() -> int:
    """Returns a pipe that gets the number of each signal that is not ignored."""
    numbers, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    for number in _FORWARDED:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    return numbers


def main() -> int:
    # A closed standard descriptor would otherwise become the socket.
    while os.open(os.devnull, os.O_RDWR) < 2:
        continue
    lab = socket.socket(socket.AF_UNIX)
    lab.connect(protocol.CALL_SOCKET)

    def send(kind: int, payload: bytes) -> None:
        lab.sendall(protocol.pack(kind, 0, payload))

    signals = _watch_signals()
    argv = list(map(os.fsencode, sys.argv[1:]))
    directory = os.readlink(b"/proc/self/cwd")  # Unlike getcwd(), even if it was removed.
    send(protocol.START, protocol.pack_request(protocol.PACED, directory, {**os.environb}, argv))
    received = bytearray()
    input_wanted = input_ended = False
    while True:
        stdin = [0] if input_wanted and not input_ended else []
        readable, _, _ = select.select([lab.fileno(), signals, *stdin], [], [])
        if signals in readable:
            send(protocol.SIGNAL, b"%d" % os.read(signals, 1)[0])
        if 0 in readable:
            data = _read_input()
            send(protocol.STDIN, data)
            input_wanted, input_ended = False, not data
        if lab.fileno() in readable:
            received += lab.recv(1 << 16)
        for kind, _, payload in protocol.unpack(received):
            if kind == protocol.EXITED:
                return int(payload) if int(payload) >= 0 else 128 - int(payload)
            if kind == protocol.STDIN_TAKEN:
                input_wanted = True
                continue
            try:
                _write(_DESCRIPTORS[kind], payload)
                send(protocol.OUTPUT_TAKEN, bytes([kind]))
            except OSError:
                send(protocol.DISCARD, bytes([kind]))
