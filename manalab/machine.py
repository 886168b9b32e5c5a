# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""One running guest: its QEMU, and the agent in it."""

import contextlib
import os
import socket
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from . import qemu
from .channel import Channel, Job, Sink
from .config import Config
from .errors import LabError, UsageError
from .guest import protocol
from .stack import SYSTEM_PATH, Stack, guest_environment
from .steps import quote, read_lines

SCRIPTS = "/run/lab/checkout/manalab/guest"
_SETUP = ("/bin/busybox", "sh", f"{SCRIPTS}/setup.sh")
_ENVIRONMENT = {
    "PATH": SYSTEM_PATH,
    "HOME": "/root",
    "USER": "root",
    "LANG": "C.UTF-8",
    # The guest has no user but root.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def patience() -> float:
    """Seconds that a guest may stay silent, or take over a step of its set-up or its shutdown."""
    text = os.environ.get("LAB_PATIENCE", "120")
    if not text.isdecimal() or not int(text):
        raise UsageError(f"LAB_PATIENCE is '{text}', and must be a number of seconds")
    return int(text)


def place_in_guest(directory: Path, root: Path) -> Path:
    """A host directory keeps its path, unless it would then hide the guest's own files."""
    counterpart = root / directory.relative_to("/")
    top = "".join(directory.parts[1:2])
    system = top in ("proc", "sys") or str(directory) in ("/dev", "/run")
    occupied = top in ("", "etc", "usr", "var") and counterpart.exists()
    if system or (occupied and (not counterpart.is_dir() or any(counterpart.iterdir()))):
        return Path("/mnt/host") / directory.relative_to("/")
    return directory


class Machine:
    """`check` is the whole cluster's, so that a wait on one guest notices the failure of any."""

    def __init__(
        self,
        config: Config,
        node: int | None,
        directory: Path,
        emulator: "subprocess.Popen[bytes]",
        agent: socket.socket,
        check: Callable[[], None],
    ) -> None:
        self.name = f"node {node}" if node else "the guest"
        self.killed = False
        self.on_kill: Callable[[], None] = lambda: None
        self._config = config
        self._directory = directory
        self._emulator = emulator
        self._patience = patience()
        self.channel = Channel(agent, check)

    def console(self) -> list[str]:
        return read_lines(self._directory / qemu.CONSOLE_LOG)

    def failure(self, what: str) -> LabError:
        """An error that quotes the guest's last words."""
        console = self.console()
        causes = ("Kernel panic", "BUG:", "Oops", "Traceback")
        first = next((n for n, line in enumerate(console) if any(c in line for c in causes)), -15)
        errors = read_lines(self._directory / qemu.QEMU_LOG)
        errors = [line for line in errors if "error recovery" not in line]
        return LabError(f"{self.name} {what}" + quote(console[first:][:15] + errors[-5:]))

    def stops_within(self, seconds: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._emulator.wait(seconds)
        return self._emulator.returncode is not None

    def check(self) -> None:
        # In this order, as another thread may be killing it.
        if self._emulator.poll() is not None and not self.killed:
            raise self.failure("stopped unexpectedly")
        if self.channel.silence() > self._patience and not self.killed:
            raise self.failure(f"hung: no answer for {self._patience} s")

    def check_shutdown(self) -> None:
        if self._emulator.returncode or not any("Power down" in line for line in self.console()):
            raise self.failure("crashed as it shut down")

    def kill(self) -> None:
        """Cuts the power. Its jobs end as if by SIGKILL."""
        self.killed = True
        self._emulator.kill()
        self._emulator.wait()
        self.channel.abandon()
        self.on_kill()

    def start(
        self,
        argv: Sequence[str | Path],
        sinks: tuple[Sink, Sink],
        stack: Stack | None = None,
        directory: Path = Path("/"),
        environment: Mapping[str, str] | None = None,
        mode: bytes = protocol.PIPES,
    ) -> Job:
        """Starts a command. With a stack, it finds that provider and the project's programs."""
        selection = guest_environment(stack) if stack else {}
        variables = {**_ENVIRONMENT, **selection, **(environment or {})}
        return self.channel.start(argv, directory, variables, sinks, mode)

    def start_setup(self, call: Sequence[str | Path], output: Sink) -> Job:
        """Starts a function of guest/setup.sh."""
        rnic = {"RNIC": "yes" if self._config.has_rnic else "no"}
        return self.start([*_SETUP, *call], (output, output), environment=rnic)


@contextlib.contextmanager
def start(
    config: Config,
    node: int | None,
    root: Path,
    exports: list[qemu.Export],
    directory: Path,
    check: Callable[[], None],
) -> Iterator[Machine]:
    """Yields a guest that has begun to boot. Leaving ends it at once."""
    directory.mkdir()
    ours, theirs = socket.socketpair()
    with ours, theirs, qemu.start(config, node, root, exports, directory, theirs) as emulator:
        theirs.close()
        machine = Machine(config, node, directory, emulator, ours, check)
        with contextlib.closing(machine.channel):
            yield machine
