# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs the benchmark's programs on one provider. Every figure is for one work request."""

import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import cmake, host, stack
from ..errors import LabError
from .rows import Row

RELEASE = "65.0"
REQUESTS_PER_ROUND = 128
COUNTED_ROUNDS = 8
DEADLINE_SECONDS = 900

Figures = dict[str, float]  # by row; one that the provider lacks is absent


@dataclass(frozen=True)
class Profile:
    instructions: float
    system_calls: int
    functions: frozenset[str]


class Bench:
    def __init__(self, provider: str) -> None:
        host.require(["valgrind"])
        self._libraries = stack.libdir(stack.Stack(provider, RELEASE))
        self._programs = cmake.release(RELEASE).build("mana-bench", "mana-footprint") / "bin"

    def _run(self, *command: str | Path) -> list[str]:
        environment = {**os.environ, "LD_LIBRARY_PATH": str(self._libraries)}
        try:
            done = subprocess.run(
                command, env=environment, capture_output=True, text=True, timeout=DEADLINE_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise LabError(f"the benchmark did not end in {DEADLINE_SECONDS} s") from None
        if done.returncode:
            raise LabError(f"the benchmark failed: {done.stderr.strip() or done.returncode}")
        return done.stdout.splitlines()

    def _measure(
        self, meter: str, rounds: int, rows: Sequence[Row], under: Sequence[str] = ()
    ) -> Figures:
        arguments = [meter, str(rounds), *(row.name for row in rows)]
        library, *lines = self._run(*under, self._programs / "mana-bench", *arguments)
        if Path(library).resolve().parent != self._libraries.resolve():
            raise LabError(f"{library} answered, not the provider in {self._libraries}")
        return _parse(lines)

    def nanoseconds(self, rows: Sequence[Row], rounds: int) -> Figures:
        return self._measure("ns", rounds, rows)

    def doorbells(self, rows: Sequence[Row]) -> Figures:
        return self._measure("doorbells", 1, rows)

    def profiles(self, rows: Sequence[Row], within: str = "measured_part") -> dict[str, Profile]:
        with tempfile.TemporaryDirectory() as directory:
            dumps = Path(directory) / "callgrind"
            callgrind = [
                "valgrind", "--quiet", "--tool=callgrind", f"--toggle-collect={within}",
                "--dump-after=row_done", "--collect-systime=yes", "--compress-strings=no",
                f"--callgrind-out-file={dumps}",
            ]  # fmt: skip
            # Lazy binding would count the dynamic linker's work in the first round.
            ran = self._measure("ns", COUNTED_ROUNDS, rows, ["env", "LD_BIND_NOW=1", *callgrind])
            return {
                row.name: _read_profile(Path(f"{dumps}.{number}").read_text())
                for number, row in enumerate(rows, 1)
                if row.name in ran
            }

    def footprint(self) -> Figures:
        return _parse(self._run(self._programs / "mana-footprint"))


def _parse(lines: list[str]) -> Figures:
    return {name: float(figure) for name, figure in map(str.split, lines) if figure != "-"}


def _read_profile(dump: str) -> Profile:
    """Callgrind counts system calls all the time, so keep those of the functions that ran."""
    instructions: Counter[str] = Counter()
    system_calls: Counter[str] = Counter()
    function = ""
    # The line after "calls=" has the callee's costs, which stand under the callee too.
    for line in re.sub(r"^calls=.*\n.*\n", "", dump, flags=re.M).splitlines():
        if line.startswith("fn="):
            function = line.removeprefix("fn=")
        elif costs := re.match(r"[-+*\d]+ (\d+)(?: (\d+))?", line):
            instructions[function] += int(costs[1])
            system_calls[function] += int(costs[2] or 0)
    ran = frozenset(+instructions)
    return Profile(
        instructions=instructions.total() / (COUNTED_ROUNDS * REQUESTS_PER_ROUND),
        system_calls=sum(system_calls[function] for function in ran),
        functions=ran,
    )
