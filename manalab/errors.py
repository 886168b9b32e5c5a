# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The ways in which the lab ends early. Each carries its message and its exit status."""

import signal


class LabError(Exception):
    """A failure of the lab itself, as opposed to one of the command that it runs."""

    status = 125


class UsageError(LabError):
    """An option or its value is wrong."""

    status = 2


class Timeout(LabError):
    """A deadline passed."""

    status = 124


class RefereeError(LabError):
    """The model reported a violation or a leak."""

    status = 123


class Interrupted(KeyboardInterrupt):
    """A signal asked the lab to stop."""

    def __init__(self, number: int) -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}")
        self.status = 128 + number


def raise_on_signals() -> None:
    """Turns the signals that end a process into an exception, so that clean-up runs."""
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def interrupt(number: int, _frame: object) -> None:
        for ending in endings:
            signal.signal(ending, lambda *_: None)
        raise Interrupted(number)

    for ending in endings:
        # nohup ignores SIGHUP, and must keep its meaning.
        if ending != signal.SIGHUP or signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, interrupt)
