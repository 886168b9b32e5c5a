# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A verdict for each test function, however many times it ran."""

import json
from collections import Counter
from enum import IntEnum
from pathlib import Path


class Verdict(IntEnum):
    """Among the runs of one test, the highest stands."""

    SKIPPED = 0
    PASSED = 1
    FAILED = 2


class Tally:
    def __init__(self) -> None:
        self.verdicts: dict[str, Verdict] = {}

    def record(self, test: str, verdict: Verdict) -> None:
        self.verdicts[test] = max(verdict, self.verdicts.get(test, verdict))

    def merge(self, other: "Tally") -> None:
        for test, verdict in other.verdicts.items():
            self.record(test, verdict)

    def failures(self) -> list[str]:
        return sorted(test for test, each in self.verdicts.items() if each is Verdict.FAILED)

    def blame(self, runner: str) -> None:
        """For a runner that ended badly: if none of its tests explains that, it counts itself."""
        if not self.failures():
            self.record(runner, Verdict.FAILED)

    def __str__(self) -> str:
        counts = Counter(self.verdicts.values())
        skips = f", {counts[Verdict.SKIPPED]} skipped" if counts[Verdict.SKIPPED] else ""
        return f"{counts[Verdict.PASSED]} passed, {counts[Verdict.FAILED]} failed{skips}"

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(self.verdicts))

    @classmethod
    def load(cls, file: Path) -> "Tally":
        tally = cls()
        for test, verdict in json.loads(file.read_text()).items():
            tally.record(test, Verdict(verdict))
        return tally
