# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A test's command in the guest, and which libraries answered it."""

import re
import shlex
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import Timeout
from ..guest import protocol
from ..machine import Machine
from ..stack import Stack

# Generous, as the guest's CPU is emulated and the host may be busy.
DEADLINE = 180.0

_LIBRARY_NAMES = {
    "ours": r"libmana\.so\.1\.100\.\d+",
    "stock": r"libmana\.so\.1\.0\.[\d.]+",
}


@dataclass(frozen=True)
class Result:
    # Minus the signal's number, if one ended the command.
    status: int
    stdout: str
    stderr: str
    # The real path of each libmana and libibverbs that the command or its children loaded.
    libraries: tuple[Path, ...]

    @property
    def provider(self) -> str | None:
        """'ours' or 'stock', by the files that were loaded; None if no libmana was."""
        loaded = [
            provider
            for provider, pattern in _LIBRARY_NAMES.items()
            if any(re.fullmatch(pattern, path.name) for path in self.libraries)
        ]
        return " and ".join(loaded) or None

    @property
    def rdma_core(self) -> str | None:
        """The release that the loaded libibverbs is of, which ends its file's name."""
        names = [path.name for path in self.libraries if path.name.startswith("libibverbs")]
        return " and ".join(sorted({".".join(name.split(".")[-2:]) for name in names})) or None


class Command:
    def __init__(
        self,
        machine: Machine,
        argv: Sequence[str],
        stack: Stack | None,
        directory: Path,
        environment: Mapping[str, str],
        trace: bool,
    ) -> None:
        self._machine = machine
        self._argv = argv
        self._stack = stack
        self._stdout, self._stderr = bytearray(), bytearray()
        self._read_up_to = {"stdout": 0, "stderr": 0}
        sinks = (self._stdout.extend, self._stderr.extend)
        mode = protocol.TRACED if trace else protocol.PIPES
        self._job = machine.start(argv, sinks, stack, directory, environment, mode)

    @property
    def stdout(self) -> str:
        """All the output so far."""
        return self._stdout.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace")

    @property
    def running(self) -> bool:
        return self._job.status is None

    def __str__(self) -> str:
        state = "still running" if self.running else f"status {self._job.status}"
        output = self.stdout[-6000:] + self.stderr[-6000:]
        return f"$ {shlex.join(self._argv)}  [{self._stack or 'no stack'}, {state}]\n{output}"

    def write(self, data: str | bytes, timeout: float = DEADLINE) -> None:
        self._job.write(data.encode() if isinstance(data, str) else data, timeout)

    def close_stdin(self) -> None:
        self._job.close_stdin()

    def kill(self, number: int = signal.SIGKILL) -> None:
        """Signals the command's whole process group."""
        self._job.signal(number)

    def expect(
        self, pattern: str, timeout: float = DEADLINE, stream: str = "stdout"
    ) -> "re.Match[str]":
        """Waits for a match in the output after the previous match.

        A C program holds back what it writes to a pipe: start it under `stdbuf -oL`.
        """

        def search() -> "re.Match[str] | None":
            return re.compile(pattern).search(getattr(self, stream), self._read_up_to[stream])

        try:
            self._machine.channel.wait(lambda: not self.running or search(), timeout, "no match")
        except Timeout:
            pass
        match = search()
        if not match:
            raise AssertionError(f"no match for {pattern!r} within {timeout:g} s:\n{self}")
        self._read_up_to[stream] = match.end()
        return match

    def wait(self, timeout: float = DEADLINE, check: bool = True) -> Result:
        """Fails if the wrong libraries answered and, with `check`, if the status is not 0."""
        try:
            status = self._job.wait(timeout)
        except Timeout as error:
            raise AssertionError(f"{error}:\n{self}") from None
        result = Result(status, self.stdout, self.stderr, tuple(self._job.libraries))
        if self._stack and (
            result.provider not in (None, self._stack.provider)
            or result.rdma_core not in (None, self._stack.rdma_core)
        ):
            raise AssertionError(f"the wrong libraries answered: {result.libraries}\n{self}")
        if check and status:
            raise AssertionError(f"the command failed:\n{self}")
        return result
