# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs one command on the first of some new guests, connected to the lab's input and output."""

import argparse
import contextlib
import fcntl
import os
import select
import signal
import termios
import threading
import tty
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import cluster, cmake, contents, machine, model, options, referee, relay, tree
from .channel import Job, Sink
from .errors import LabError
from .guest import protocol
from .stack import guest_environment


def _writer(descriptor: int, failures: list[OSError]) -> Sink:
    def write(data: bytes) -> None:
        while data:
            select.select([], [descriptor], [])  # The caller may have made it non-blocking.
            try:
                written = os.write(descriptor, data)
            except BlockingIOError:
                continue
            except OSError as error:
                failures.append(error)
                raise
            data = data[written:]

    return write


def _forward_input(job: Job) -> None:
    # A job in the background of a terminal then reads an error, where it would be stopped.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])
    # The main thread reports a guest that has failed.
    with contextlib.suppress(OSError, LabError):
        while job.status is None and select.select([0], [], []):
            data = os.read(0, protocol.CHUNK)
            if not data:
                break
            job.write(data)
    job.close_stdin()


@contextlib.contextmanager
def _raw_terminal(job: Job) -> Iterator[None]:
    """Hands every key, Ctrl-C included, and the window's size to the guest's terminal."""

    def resize(*_: object) -> None:
        job.resize(fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8)))

    saved = termios.tcgetattr(0)
    signal.signal(signal.SIGWINCH, resize)
    try:
        resize()
        tty.setraw(0, termios.TCSANOW)
        yield
    finally:
        with contextlib.suppress(termios.error):  # The terminal may have hung up.
            termios.tcsetattr(0, termios.TCSADRAIN, saved)


def run(
    arguments: argparse.Namespace,
    argv: Sequence[str | Path],
    terminal: bool = False,
    packages: tuple[str, ...] = contents.FULL,
    forward_input: bool = True,
) -> int:
    """Returns the command's status as a shell would give it."""
    config, stack = options.config(arguments, packages), options.stack(arguments)
    environment = {"TERM": os.environ.get("TERM", "dumb")} if terminal else {}
    environment.update(arguments.env)
    if config.model_options:
        model.check_options(config)
    if config.kernel not in contents.KERNELS or config.modules:
        tree.ensure(config.tree_entries)  # Debian may lack it, so ask before building the rest.
    guest_environment(stack)
    cmake.release(stack.rdma_core).build("mana-inspect", "mana-selftest")
    with cluster.boot(config) as guests:
        relay.serve(guests)
        guests.meanwhile = referee.Commentary(guests.model.log, bool(config.nodes)).catch_up
        if arguments.rxe:
            guests.setup((1, ["add_rxe"]))
        mode = protocol.TERMINAL if terminal else protocol.PIPES
        failures: list[OSError] = []
        sinks = (_writer(1, failures), _writer(2, failures))
        directory = machine.place_in_guest(options.working_directory(), guests.root)
        job = guests.machine(1).start(argv, sinks, stack, directory, environment, mode)
        with _raw_terminal(job) if terminal else contextlib.nullcontext():
            if forward_input:
                threading.Thread(target=_forward_input, args=[job], daemon=True).start()
            status = job.wait(arguments.timeout)
        guests.power_off()
    # The command has not learnt of a full disk here, and may have ended as if all were written.
    for failure in failures:
        if not isinstance(failure, ConnectionError):
            raise LabError(f"cannot write the command's output: {failure.strerror}")
    return status if status >= 0 else 128 - status
