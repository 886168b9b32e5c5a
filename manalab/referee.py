# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Passes the referee's reports on to the user: as they happen, and as the run's verdict."""

import os
import re
import threading
from pathlib import Path

from .errors import RefereeError
from .steps import quote, say

_MOST_SHOWN = 10
_TAKEN = "the reports above were taken, and fail nothing"


def standing(log: list[str]) -> list[str]:
    """The lines of manasim's log without the reports that fail nothing, which may be many."""
    lines: list[str] = []
    for line in log:
        if line == _TAKEN:
            lines.clear()
        elif not re.match(r"(node \d+, )?adapter \d+: allowed: ", line):
            lines.append(line)
    return lines


def verdict(reports: list[str]) -> RefereeError:
    hidden = len(reports) - _MOST_SHOWN
    more = [f"and {hidden} more"] if hidden > 0 else []
    return RefereeError("the model's referee reported:" + quote(reports[:_MOST_SHOWN] + more))


def name_the_node(report: str) -> str:
    """Adapters count from 0, and nodes from 1."""
    return re.sub(r"^adapter (\d+)", lambda old: f"node {int(old[1]) + 1}, {old[0]}", report)


class Commentary:
    """Follows a log that the model appends to, and says each violation in it."""

    def __init__(self, log: Path, has_nodes: bool = False) -> None:
        self._log = log
        self._has_nodes = has_nodes
        self._position = 0
        self._seen = 0
        self._lock = threading.Lock()

    def _new_lines(self) -> list[str]:
        with self._log.open("rb") as log:
            log.seek(self._position)
            whole_lines, newline, _ = log.read().rpartition(b"\n")
        self._position += len(whole_lines + newline)
        return whole_lines.decode(errors="replace").splitlines()

    def catch_up(self) -> None:
        # The terminal of a guest's shell is raw, and would not return to the margin.
        end = "\r" if os.isatty(2) else ""
        with self._lock:
            for line in self._new_lines():
                report = line.removeprefix("manasim: ")
                if not re.match(r"(adapter \d+: )?violation: ", report):
                    continue
                self._seen += 1
                if self._seen <= _MOST_SHOWN:
                    say(f"referee: {name_the_node(report) if self._has_nodes else report}{end}")
                elif self._seen == _MOST_SHOWN + 1:
                    say(f"referee: further reports are counted at the end{end}")
