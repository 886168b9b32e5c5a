# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs the project's programs over the stand-in for the kernel."""

import os
import re
import subprocess
from pathlib import Path

from selftest_report import WITH_SRQS, Report

PROGRAMS = {path.name: path for path in map(Path, os.environ["PROGRAMS"].split(":"))}
KERNELS = ("7.3", "6.12", "6.17")
MACS = ("02:00:00:00:00:01", "02:00:00:00:01:01")
DEADLINE = 600
# Under the second choice of either, no UD send can succeed.
UD_ESSENTIALS = ("ud-user-doorbell", "ud-address-key")


def environment(kernel="7.3", settings=None, tolerate=(), srqs=True):
    return {
        **os.environ,
        **(WITH_SRQS if srqs else {"MANA_SRQ": "0"}),
        "LD_PRELOAD": os.environ["STANDIN_PRELOAD"],
        # Under ASan, the dlopen() of the provider ignores the run path.
        "LD_LIBRARY_PATH": str(PROGRAMS["mana-selftest"].parents[1] / "lib"),
        "MANASIM_KERNEL": kernel,
        "MANASIM_SETTINGS": " ".join(f"{name}={value}" for name, value in (settings or {}).items()),
        "MANASIM_TOLERATE": ",".join(tolerate),
    }


def run(program, *arguments, **machine):
    return subprocess.run([PROGRAMS[program], *arguments], env=environment(**machine),
                          capture_output=True, text=True, timeout=DEADLINE)


def selftest(*arguments, **machine):
    result = run("mana-selftest", "--verbose", "--timeout=60", *arguments, **machine)
    failures = [line for line in result.stdout.splitlines() if line.startswith("FAIL")]
    assert result.returncode == 0, "\n".join([*failures, result.stderr])
    return Report(result.stdout)


def switches():
    """The model's own table: each switch's choices, the default first."""
    listing = subprocess.run([PROGRAMS["manasim"], "--list-settings"], check=True,
                             capture_output=True, text=True, timeout=DEADLINE).stdout
    rows = re.findall(r"^([\w-]+)=(\S+)  \(switch: (\S+)\)$", listing, re.M)
    assert rows, listing
    return {name: sorted(choices.split("|"), key=default.__ne__) for name, default, choices in rows}


def each_switch_alone():
    return [{name: choice} for name, choices in switches().items() for choice in choices[1:]]


def switches_together():
    """A few settings that hold every choice of every switch between them; the first is default.

    The two switches that weaken many promises would hide the others, so they come last.
    The two that can take UD away altogether are left out.
    """
    table = {name: choices for name, choices in switches().items() if name not in UD_ESSENTIALS}
    weakening = {name: table.pop(name)[1] for name in ("error-cqes", "backward-cq-arm")}
    rounds = range(max(map(len, table.values())))
    rows = [{name: each[n % len(each)] for name, each in table.items()} for n in rounds]
    return rows + [{**rows[1], name: choice} for name, choice in weakening.items()]
