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
_LAB_FAILED = 125


def _write_some(descriptor: int, data: bytearray) -> None:
    """Takes from `data` what fits now. To wait for a stalled reader would hold signals back."""
    while data and select.select([], [descriptor], [], 0)[1]:
        try:
            del data[: os.write(descriptor, data[: select.PIPE_BUF])]
        except BlockingIOError:  # The caller may have made it non-blocking.
            return


def _report_lost_output(error: OSError) -> int:
    """The command cannot learn of a full disk here, and might end as if all were written."""
    message = f"labctl: cannot write the command's output: {error.strerror}\n"
    try:
        os.write(2, message.encode())
    except OSError:
        pass
    return _LAB_FAILED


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
    outputs = {kind: bytearray() for kind in _DESCRIPTORS}
    input_wanted = input_ended = False
    forwarded = set()
    status = None
    while status is None or any(outputs.values()):
        stdin = [0] if input_wanted and not input_ended else []
        behind = [_DESCRIPTORS[kind] for kind, output in outputs.items() if output]
        readable, _, _ = select.select([lab.fileno(), signals, *stdin], behind, [])
        if signals in readable:
            number = os.read(signals, 1)[0]
            if status is not None:
                return 128 + number
            send(protocol.SIGNAL, b"%d" % number)
            forwarded.add(number)
        if 0 in readable:
            data = _read_input()
            send(protocol.STDIN, data)
            input_wanted, input_ended = False, not data
        if lab.fileno() in readable:
            received += lab.recv(1 << 16)
        for kind, _, payload in protocol.unpack(received):
            if kind == protocol.EXITED:
                status, input_ended = int(payload), True
            elif kind == protocol.STDIN_TAKEN:
                input_wanted = True
            else:
                outputs[kind] += payload
        for kind in [kind for kind, output in outputs.items() if output]:
            try:
                _write_some(_DESCRIPTORS[kind], outputs[kind])
            except OSError as error:
                if not isinstance(error, ConnectionError):
                    return _report_lost_output(error)
                outputs[kind].clear()
                send(protocol.DISCARD, bytes([kind]))
            if not outputs[kind]:
                send(protocol.OUTPUT_TAKEN, bytes([kind]))
        # Had it run here, the signal would have ended its wait for the reader too.
        if status is not None and -status in forwarded:
            break
    return status if status >= 0 else 128 - status
