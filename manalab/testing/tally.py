# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Counts of test cases, and how to read them from each runner's results."""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

_CLOSING_LINE = re.compile(r"^(\d+) passed, (\d+) failed(?:, (\d+) skipped)?$", re.MULTILINE)


@dataclass(frozen=True)
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.passed + other.passed, self.failed + other.failed, self.skipped + other.skipped
        )

    def __str__(self) -> str:
        skips = f", {self.skipped} skipped" if self.skipped else ""
        return f"{self.passed} passed, {self.failed} failed{skips}"

    def with_failure(self, failed: object) -> "Tally":
        """A run that crashed has failed, even if each case that it finished has passed."""
        return Tally(self.passed, self.failed or (1 if failed else 0), self.skipped)


def from_closing_lines(output: str) -> Tally:
    counts = ([int(count or 0) for count in line] for line in _CLOSING_LINE.findall(output))
    return sum((Tally(*each) for each in counts), Tally())


def _from_cmocka(output: str) -> Tally:
    """A case's verdict is the first after its RUN line. The summary repeats the bad ones."""
    cases = output.split("[ RUN      ]")[1:]
    verdicts = [re.search(r"\[ +(OK|FAILED|SKIPPED) +\]", case) for case in cases]
    words = [verdict[1] if verdict else "FAILED" for verdict in verdicts]
    return Tally(words.count("OK"), words.count("FAILED"), words.count("SKIPPED"))


def from_ctest(report: Path) -> Tally:
    """Counts the cases inside each program, where its output shows them, and else the program."""
    total = Tally()
    for test in ElementTree.parse(report).iter("testcase"):
        output = test.findtext("system-out") or ""
        skip = test.find("skipped")
        if skip is not None and "SKIP_" in skip.get("message", ""):
            total += Tally(skipped=1)
        elif test.get("status") != "run":
            total += _from_cmocka(output).with_failure(True)
        else:
            cases = _from_cmocka(output) if "[ RUN " in output else from_closing_lines(output)
            # A test may well expect a failure of the program that it runs.
            total += cases if cases != Tally() and not cases.failed else Tally(passed=1)
    return total


def from_pytest(report: Path) -> Tally:
    """A test whose teardown fails too has two entries, and counts once."""
    tags: dict[tuple[str | None, ...], set[str]] = {}
    for test in ElementTree.parse(report).iter("testcase"):
        name = (test.get("classname"), test.get("name"))
        tags.setdefault(name, set()).update(child.tag for child in test)
    failed = sum(bool(each & {"failure", "error"}) for each in tags.values())
    skipped = sum("skipped" in each and not each & {"failure", "error"} for each in tags.values())
    return Tally(len(tags) - failed - skipped, failed, skipped)
