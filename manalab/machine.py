# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A running guest: the model, QEMU and the agent, started together and watched together."""

import contextlib
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from . import model, paths, qemu, tree
from .channel import Channel, Job, Sink
from .config import Config
from .errors import LabError, Timeout, UsageError
from .guest import protocol
from .stack import SYSTEM_PATH, Stack, guest_environment
from .steps import quote, read_lines

IN_PEER = ("ip", "netns", "exec", "peer")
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
    def __init__(
        self,
        config: Config,
        root: Path,
        directory: Path,
        adapters: model.Model,
        emulator: "subprocess.Popen[bytes]",
        agent: socket.socket,
    ) -> None:
        self.config = config
        self.root = root
        self.directory = directory
        self.model = adapters
        self._emulator = emulator
        self._patience = patience()
        self.channel = Channel(agent, self.check)

    def console(self) -> list[str]:
        return read_lines(self.directory / qemu.CONSOLE_LOG)

    def _last_words(self) -> str:
        console = self.console()
        causes = ("Kernel panic", "BUG:", "Oops", "Traceback")
        first = next((n for n, line in enumerate(console) if any(c in line for c in causes)), -15)
        errors = read_lines(self.directory / qemu.QEMU_LOG)
        errors = [line for line in errors if "error recovery" not in line]
        return quote(console[first:][:15] + errors[-5:])

    def check(self) -> None:
        self.model.check()
        if self.model.stopped():
            # Either of the two may be seen to end first.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._emulator.wait(3)
        if self._emulator.poll() is not None:
            raise LabError("the guest stopped unexpectedly" + self._last_words())
        if self.model.stopped():
            raise LabError("the model stopped while the guest was running")
        if self.channel.silence() > self._patience:
            raise LabError(f"the guest hung: no answer for {self._patience} s" + self._last_words())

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

    def setup(self, *calls: Sequence[str | Path]) -> None:
        """Runs functions of guest/setup.sh, side by side."""
        output = bytearray()
        sinks = (output.extend, output.extend)
        rnic = {"RNIC": "yes" if self.config.has_rnic else "no"}
        jobs = [self.start([*_SETUP, *call], sinks, environment=rnic) for call in calls]
        try:
            failed = any([job.wait(self._patience) for job in jobs])
        except Timeout:
            raise LabError("the guest hung in its set-up" + self._last_words()) from None
        if failed:
            words = output.decode(errors="replace").splitlines()
            reports = self.model.command("reports")["reports"]
            raise LabError("the guest's set-up failed:" + quote(words + reports[:10]))

    def power_off(self) -> None:
        """Shuts down in order, and raises if the referee saw a violation or a leak."""
        self.check()
        self.channel.send(protocol.POWER_OFF)
        for _ in range(int(self._patience)):
            self.model.check()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._emulator.wait(1)
                break
        else:
            raise LabError("the guest hung as it shut down" + self._last_words())
        self.model.finish()
        if self._emulator.returncode or not any("Power down" in line for line in self.console()):
            raise LabError("the guest crashed as it shut down" + self._last_words())


def _mounts(exports: list[qemu.Export], root: Path) -> list[str | Path]:
    """Outer directories come first, and none that is read-only covers one that is writable."""
    places = {export: place_in_guest(export.directory, root) for export in exports}
    writable = [place for export, place in places.items() if export.writable]
    mounts: list[str | Path] = []
    for export, place in sorted(places.items(), key=lambda item: item[1]):
        if export.writable or not any(place.is_relative_to(outer) for outer in writable):
            mounts += [export.tag, place]
    return mounts


@contextlib.contextmanager
def boot(config: Config) -> Iterator[Machine]:
    """Yields a guest whose ports are ACTIVE. Leaving ends it at once, with no verdict."""
    patience()
    if config.kvm and not os.access("/dev/kvm", os.R_OK | os.W_OK):
        raise LabError("--kvm needs access to /dev/kvm")
    with contextlib.ExitStack() as running:
        directory = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="lab-")))
        # The model comes first, as it may refuse an option, and the tree may take minutes.
        adapters = running.enter_context(model.start(config, directory))
        root = tree.ensure(config.tree_entries)
        shared = [qemu.Export(qemu.CHECKOUT_TAG, paths.CHECKOUT)]
        shared += [qemu.Export(f"share{n}", path, True) for n, path in enumerate(config.shares)]
        exports = [qemu.Export(qemu.ROOT_TAG, root), *shared]

        ours, theirs = socket.socketpair()
        running.enter_context(ours)
        with theirs:
            emulator = running.enter_context(qemu.start(config, root, exports, directory, theirs))
        machine = Machine(config, root, directory, adapters, emulator, ours)
        running.callback(machine.channel.close)
        machine.channel.wait(lambda: machine.channel.agent_answered, None, "")
        providers = [] if config.pristine else [["select_by_library_path"]]
        machine.setup(["adapters"], ["share", *_mounts(shared, root)], *providers)
        yield machine
