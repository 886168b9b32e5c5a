# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Child processes that never outlive the lab."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .errors import LabError

Command = Sequence[str | Path]

GRACE_SECONDS = 5


def _signal_group(child: "subprocess.Popen[bytes]", number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, number)


def tied(command: Command) -> Command:
    """The command, such that the kernel kills it when the thread that started it ends."""
    return ["setpriv", "--pdeathsig", "KILL", "--", *command]


@contextlib.contextmanager
def spawn(command: Command, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs a command in a process group of its own, and ends the whole group on leaving.

    The kernel ends the child if the lab is killed outright. It ties that to the calling thread,
    which must therefore outlive the block.
    """
    options.setdefault("stdin", subprocess.DEVNULL)
    try:
        child = subprocess.Popen(tied(command), process_group=0, **options)
    except FileNotFoundError:
        raise LabError("setpriv is missing: install util-linux") from None
    with child:
        try:
            yield child
        finally:
            _signal_group(child, signal.SIGTERM)
            _signal_group(child, signal.SIGCONT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(GRACE_SECONDS)
            _signal_group(child, signal.SIGKILL)


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was killed by {signal.Signals(-status).name}"
    return f"exited with status {status}"
