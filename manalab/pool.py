# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs commands a few at a time, each with its output in a file."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from .process import Command, spawn
from .steps import read_lines, say

_PROGRESS_SECONDS = 60


@dataclass(frozen=True)
class Outcome:
    name: str
    status: int
    output: str
    seconds: float


@dataclass(frozen=True)
class _Running:
    child: "subprocess.Popen[bytes]"
    log: Path
    started: float
    cleanup: contextlib.ExitStack


def _launch(command: Command, log: Path, cleanup: contextlib.ExitStack) -> _Running:
    output = cleanup.enter_context(log.open("wb"))
    child = cleanup.enter_context(spawn(command, stdout=output, stderr=output))
    return _Running(child, log, time.monotonic(), cleanup)


@contextlib.contextmanager
def run(commands: Mapping[str, Command], jobs: int) -> Iterator[Iterator[Outcome]]:
    """Starts the commands in order, and gives each one's outcome as it ends."""

    def outcomes(logs: Path) -> Iterator[Outcome]:
        waiting = list(commands)
        running: dict[str, _Running] = {}
        last_word = time.monotonic()
        while waiting or running:
            while waiting and len(running) < jobs:
                name = waiting.pop(0)
                own = cleanup.enter_context(contextlib.ExitStack())
                running[name] = _launch(commands[name], logs / str(len(waiting)), own)
            time.sleep(0.05)
            for name, each in list(running.items()):
                if each.child.poll() is not None:
                    running.pop(name).cleanup.close()
                    output = each.log.read_text(errors="replace")
                    seconds = time.monotonic() - each.started
                    yield Outcome(name, each.child.returncode, output, seconds)
            if time.monotonic() - last_word > _PROGRESS_SECONDS:
                last_word = time.monotonic()
                for name, each in running.items():
                    latest = "".join(read_lines(each.log)[-1:])
                    say(f"{name} ({last_word - each.started:.0f} s): {latest[:70]}")

    with contextlib.ExitStack() as cleanup:
        yield outcomes(Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="lab-"))))
