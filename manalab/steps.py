# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Long steps: their progress, their logs, and the locks that keep two labs from colliding."""

import contextlib
import fcntl
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import paths
from .errors import LabError
from .process import Command, describe_exit, spawn

PROGRESS_SECONDS = 10
DEADLINE_SECONDS = 3600
FAILURE_WORDS = re.compile(r"^E: |\berror\b|^FAILED|undefined reference", re.IGNORECASE)


def say(message: str) -> None:
    """Standard output belongs to the user's command, so the lab speaks on standard error."""
    print(f"lab: {message}", file=sys.stderr, flush=True)


def read_lines(log: Path) -> list[str]:
    return [line for line in log.read_text(errors="replace").splitlines() if line.strip()]


def quote(lines: list[str]) -> str:
    """Indents a program's own words under the lab's message."""
    return "".join(f"\n    {line}" for line in lines)


@contextlib.contextmanager
def locked(lock: Path, holder: str) -> Iterator[None]:
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another lab, which is {holder}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


class Step:
    """One titled piece of work, whose commands write to one log.

    A quiet step is announced only if it turns out to be slow, so a lab with nothing to do is
    silent.
    """

    def __init__(self, title: str, quiet: bool = False) -> None:
        self.title = title
        self.log = paths.LOGS / (re.sub(r"[^\w.]+", "-", title).strip("-")[:80] + ".log")
        self._started = time.monotonic()
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.write_bytes(b"")
        if not quiet:
            say(title)

    def run(self, command: Command, **options: Any) -> None:
        with self.log.open("ab") as log:
            options.setdefault("stdout", log)
            with spawn(command, stderr=log, **options) as child:
                status = self._wait(child)
        if status:
            lines = read_lines(self.log)
            first = next((n for n, line in enumerate(lines) if FAILURE_WORDS.search(line)), -12)
            raise LabError(
                f"{self.title} failed: a command {describe_exit(status)}. From {self.log}:"
                + quote([line[:300] for line in lines[first:][:12]])
            )

    def output(self, command: Command) -> str:
        with open(os.memfd_create("output"), "w+") as captured:
            self.run(command, stdout=captured)
            captured.seek(0)
            return captured.read()

    def _wait(self, child: "subprocess.Popen[bytes]") -> int:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return child.wait(PROGRESS_SECONDS)
            elapsed = time.monotonic() - self._started
            if elapsed > DEADLINE_SECONDS:
                raise LabError(f"{self.title} did not end in {elapsed:.0f} s: see {self.log}")
            latest = "".join(read_lines(self.log)[-1:])
            say(f"{self.title} ({elapsed:.0f} s): {latest[:70]}")
