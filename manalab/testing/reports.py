# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Reads the JUnit reports of CTest and pytest, and the subunit stream of each CTest program.

cmocka can write XML too, but only at the end of a group, so a crash would lose all of it.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from .tally import Tally, Verdict

_SUBUNIT_LINE = re.compile(r"^(test|success|skip|failure|error): (\S+)", re.MULTILINE)
_SUBUNIT_VERDICTS = {
    "success": Verdict.PASSED,
    "skip": Verdict.SKIPPED,
    "failure": Verdict.FAILED,
    "error": Verdict.FAILED,
}


def _from_subunit(program: str, stream: str) -> Tally:
    """Any other line is the program's own output. A test that starts and never ends has failed."""
    tally, running = Tally(), None
    for word, name in _SUBUNIT_LINE.findall(stream):
        if word == "test":
            if running:
                tally.record(f"{program}: {running}", Verdict.FAILED)
            running = name
        elif name == running:
            tally.record(f"{program}: {name}", _SUBUNIT_VERDICTS[word])
            running = None
    if running:
        tally.record(f"{program}: {running}", Verdict.FAILED)
    return tally


def ctest_options(report: Path) -> list[str]:
    """By default CTest cuts a program's output short, and the verdicts with it."""
    return [
        "--output-junit", str(report),
        "--test-output-size-passed", str(1 << 26), "--test-output-size-failed", str(1 << 26),
    ]  # fmt: skip


def from_ctest(report: Path, programs: Mapping[str, str]) -> Tally:
    """`programs` has the program of each CTest entry. One that names no test counts as a test."""
    total = Tally()
    for entry in ElementTree.parse(report).iter("testcase"):
        name = entry.attrib["name"]
        tally = _from_subunit(programs.get(name, name), entry.findtext("system-out") or "")
        skip = entry.find("skipped")
        if skip is not None and skip.attrib["message"].startswith("SKIP_"):
            tally.record(name, Verdict.SKIPPED)
        elif entry.get("status") != "run":
            tally.blame(name)
        elif not tally.verdicts:
            tally.record(name, Verdict.PASSED)
        total.merge(tally)
    return total


def from_pytest(report: Path) -> Tally:
    tally = Tally()
    for run in ElementTree.parse(report).iter("testcase"):
        function = run.get("name", "").partition("[")[0]
        tags = {child.tag for child in run}
        if tags & {"failure", "error"}:
            verdict = Verdict.FAILED
        else:
            verdict = Verdict.SKIPPED if "skipped" in tags else Verdict.PASSED
        tally.record(f"{run.get('classname')}: {function}", verdict)
    return tally
