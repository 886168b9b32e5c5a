# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs ./lab as a user would, and finds the processes that it started."""

import os
import subprocess
import sys
import time
from pathlib import Path

from manalab.paths import CHECKOUT

DEADLINE = 900


def wait_for(condition, what):
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} did not happen"
        time.sleep(0.05)
    return value


class Lab:
    """Whatever the lab starts for a guest works in, or under, this one's TMPDIR."""

    def __init__(self, scratch, arguments, env=None, checkout=CHECKOUT, **options):
        self.temporary = scratch / ("deeper-than-a-socket-address-allows-" * 3)
        self.temporary.mkdir(exist_ok=True)
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.process = subprocess.Popen(
            [sys.executable, checkout / "lab", *arguments],
            env={**os.environ, "TMPDIR": str(self.temporary), **(env or {})},
            **{"cwd": scratch, **pipes, **options},
        )

    def helpers(self):
        """The command line of each live process that serves the guest, by its id."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if (process / "cwd").readlink().is_relative_to(self.temporary):
                    found[int(process.name)] = (process / "cmdline").read_bytes().decode()
            except OSError:
                continue
        return found

    def helper_and_command_line(self, name):
        """From one reading, as a process has no command line in the middle of an exec."""

        def find():
            assert self.process.poll() is None, self.process.stderr.read()
            return [(pid, line) for pid, line in self.helpers().items() if f"/{name}\0" in line]

        return wait_for(find, f"the start of {name}")[0]

    def helper(self, name):
        return self.helper_and_command_line(name)[0]

    def await_line(self, line):
        assert self.process.stdout.readline() == line, self.finish().stderr

    def finish(self, stdin=None):
        self.stdout, self.stderr = self.process.communicate(stdin, DEADLINE)
        self.status = self.process.returncode
        return self

    @property
    def message(self):
        """The lab's last message, with the lines that it quotes."""
        text = "\n" + self.stderr.decode()
        assert "Traceback" not in text
        return text.rpartition("\nlab: ")[2]

    def assert_nothing_is_left(self):
        assert self.helpers() == {}
        assert list(self.temporary.iterdir()) == []

    def close(self):
        with self.process:
            self.process.terminate()
