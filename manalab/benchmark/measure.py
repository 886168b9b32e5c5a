# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs the benchmark's programs on one provider. A figure is for one work request, or one QP."""

import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import cmake, host, stack
from ..errors import LabError
from .rows import LIFE, Row

RELEASE = "65.0"
REQUESTS_PER_ROUND = 128
COUNTED_ROUNDS = 8
DEADLINE_SECONDS = 900
LINE_BYTES, PAGE_BYTES = 64, 4096
# Half of what a cold row touches between its passes, and with too many ways for a conflict.
SIMULATED_CACHE_BYTES, SIMULATED_WAYS = 2 << 20, 64

Figures = dict[str, float]  # by row; one that the provider lacks is absent


@dataclass(frozen=True)
class Profile:
    instructions: float
    system_calls: int
    functions: frozenset[str]


@dataclass(frozen=True)
class _Cost:
    function: str
    in_provider: bool
    instructions: int
    system_calls: int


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

    def _measure(self, arguments: Sequence[str], under: Sequence[str] = ()) -> Figures:
        library, *lines = self._run(*under, self._programs / "mana-bench", *arguments)
        if Path(library).resolve().parent != self._libraries.resolve():
            raise LabError(f"{library} answered, not the provider in {self._libraries}")
        return _parse(lines)

    def _dump(
        self, arguments: Sequence[str], rows: Sequence[Row], within: str, *options: str
    ) -> dict[str, str]:
        """Callgrind's output for each row that ran."""
        with tempfile.TemporaryDirectory() as directory:
            dumps = Path(directory) / "callgrind"
            callgrind = [
                "valgrind", "--quiet", "--tool=callgrind", f"--toggle-collect={within}",
                "--dump-after=row_done", "--collect-systime=yes", "--compress-strings=no",
                f"--callgrind-out-file={dumps}", *options,
            ]  # fmt: skip
            # Lazy binding would count the dynamic linker's work in the first round.
            ran = self._measure(arguments, ["env", "LD_BIND_NOW=1", *callgrind])
            return {
                row.name: Path(f"{dumps}.{number}").read_text()
                for number, row in enumerate(rows, 1)
                if row.name in ran
            }

    def nanoseconds(self, rows: Sequence[Row], rounds: int) -> Figures:
        return self._measure(_arguments("ns", rounds, rows))

    def doorbells(self, rows: Sequence[Row]) -> Figures:
        return self._measure(_arguments("doorbells", 1, rows))

    def profiles(self, rows: Sequence[Row], within: str = "measured_part") -> dict[str, Profile]:
        dumps = self._dump(_arguments("ns", COUNTED_ROUNDS, rows), rows, within)
        return {name: _read_profile(dump) for name, dump in dumps.items()}

    def touched(self, rows: Sequence[Row], block_bytes: int) -> Figures:
        """The lines, or pages, of data that a cold request brings into a simulated cache."""
        caches = [f"--{level}={2 * block_bytes},2,{block_bytes}" for level in ("I1", "D1")]
        caches.append(f"--LL={SIMULATED_CACHE_BYTES},{SIMULATED_WAYS},{block_bytes}")
        arguments = _arguments("ns", COUNTED_ROUNDS, rows)
        dumps = self._dump(arguments, rows, "measured_part", "--cache-sim=yes", *caches)
        requests = COUNTED_ROUNDS * REQUESTS_PER_ROUND
        return {name: _data_misses(dump) / requests for name, dump in dumps.items()}

    def lives(self, qps: int) -> Figures:
        """The provider's own instructions for one QP. Most of the others stand for the kernel."""
        dumps = self._dump(["lives", str(qps)], LIFE, "measured_part")
        return {
            name: sum(cost.instructions for cost in _costs(dump) if cost.in_provider) / qps
            for name, dump in dumps.items()
        }

    def footprint(self) -> Figures:
        return _parse(self._run(self._programs / "mana-footprint"))


def _arguments(meter: str, rounds: int, rows: Sequence[Row]) -> list[str]:
    return [meter, str(rounds), *(row.name for row in rows)]


def _parse(lines: list[str]) -> Figures:
    return {name: float(figure) for name, figure in map(str.split, lines) if figure != "-"}


def _costs(dump: str) -> Iterator[_Cost]:
    function = library = ""
    # The line after "calls=" has the callee's costs, which stand under the callee too.
    for line in re.sub(r"^calls=.*\n.*\n", "", dump, flags=re.M).splitlines():
        if line.startswith("ob="):
            library = Path(line.removeprefix("ob=")).name
        elif line.startswith("fn="):
            function = line.removeprefix("fn=")
        elif costs := re.match(r"[-+*\d]+ (\d+)(?: (\d+))?", line):
            in_provider = library.startswith("libmana.so")
            yield _Cost(function, in_provider, int(costs[1]), int(costs[2] or 0))


def _data_misses(dump: str) -> int:
    fields = dict(re.findall(r"^(events|totals): (.*)", dump, flags=re.M))
    events: list[str] = fields["events"].split()
    totals = dict(zip(events, map(int, fields["totals"].split())))
    return totals.get("DLmr", 0) + totals.get("DLmw", 0)  # zeros at the end are left out


def _read_profile(dump: str) -> Profile:
    """Callgrind counts system calls all the time, so keep those of the functions that ran."""
    instructions: Counter[str] = Counter()
    system_calls: Counter[str] = Counter()
    for cost in _costs(dump):
        instructions[cost.function] += cost.instructions
        system_calls[cost.function] += cost.system_calls
    ran = frozenset(+instructions)
    return Profile(
        instructions=instructions.total() / (COUNTED_ROUNDS * REQUESTS_PER_ROUND),
        system_calls=sum(system_calls[function] for function in ran),
        functions=ran,
    )
