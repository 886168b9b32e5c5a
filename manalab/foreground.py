# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs a user's command on the host as a shell would, and afterwards ends all that it started.

The command shares the lab's process group, so it keeps the terminal, as a debugger must.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from .errors import Interrupted, Timeout
from .process import GRACE_SECONDS, tied

_PR_SET_CHILD_SUBREAPER = 36
_FROM_THE_TERMINAL = 0x80  # SI_KERNEL
_AWAITED = (signal.SIGCHLD, signal.SIGINT, signal.SIGQUIT)


def _children() -> set[int]:
    found = set()
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(status.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.add(int(status.parent.name))
    return found


@contextlib.contextmanager
def _adopting_orphans() -> Iterator[None]:
    """Even a daemon becomes the lab's child once its parent has gone, and so can be found."""
    inherited = _children()  # From a shell that replaced itself with the lab.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        while orphans := _children() - inherited:
            for orphan in orphans:
                try:
                    os.kill(orphan, signal.SIGKILL)
                except PermissionError:  # It has become another user, as under sudo.
                    inherited.add(orphan)
                else:
                    os.waitpid(orphan, 0)


def _reap_orphans(child: int) -> None:
    """As init would, or a script that waits for a daemon to go would wait for ever."""
    while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) is not None:
        if ended.si_pid == child:
            return
        os.waitpid(ended.si_pid, 0)


def _wait(
    child: "subprocess.Popen[bytes]", timeout: float | None, meanwhile: Callable[[], None]
) -> int:
    started = time.monotonic()
    while (status := child.poll()) is None:
        if timeout is not None and time.monotonic() - started > timeout:
            raise Timeout(f"the command did not end in {timeout:g} s")
        event = signal.sigtimedwait(_AWAITED, 0.1)
        # The command has had the terminal's Ctrl-C too, and what that means is its own affair.
        if event and event.si_signo != signal.SIGCHLD and event.si_code != _FROM_THE_TERMINAL:
            raise Interrupted(event.si_signo)
        _reap_orphans(child.pid)
        meanwhile()
    return status


def _start(argv: Sequence[str], environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    """Blocks the awaited signals first, as the command may be running before Popen returns."""
    callers_mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)

    def unblock() -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Until exec, it has the lab's handler.
        signal.pthread_sigmask(signal.SIG_SETMASK, callers_mask)

    return subprocess.Popen(tied(argv), env=environment, close_fds=False, preexec_fn=unblock)


def run(
    argv: Sequence[str],
    environment: Mapping[str, str],
    timeout: float | None,
    meanwhile: Callable[[], None],
) -> int:
    """Returns the status as subprocess does. `meanwhile` is called ten times a second."""
    with _adopting_orphans():
        child = _start(argv, environment)
        try:
            return _wait(child, timeout, meanwhile)
        finally:
            child.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(GRACE_SECONDS)
