# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The parts of the test suite. Each runs by itself, and so beside any other."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import cmake, contents, host, paths
from ..errors import UsageError
from ..process import Command, spawn
from ..steps import Step
from . import reports
from .tally import Tally

_PYTEST_FOUND_NONE = 5


@dataclass(frozen=True)
class Selection:
    long: bool
    pattern: str | None
    jobs: int


def _call(command: Command) -> int:
    with spawn(command, cwd=paths.CHECKOUT) as runner:
        return runner.wait()


@dataclass(frozen=True)
class CTestPart:
    variant: cmake.Variant
    # A regular expression for the labels of its tests.
    labels: str
    # Whether it also compiles what no test runs, for the compiler's warnings.
    builds_all: bool = False
    # Whether a plain `./lab test` has it. Each variant costs a build of the model and the provider.
    quick: bool = True
    packages: tuple[str, ...] = ()
    group = "native"

    @property
    def name(self) -> str:
        return self.variant.name

    def _list(self, ctest: Command) -> list[dict[str, Any]]:
        listing = Step(f"listing {self.name}", quiet=True).output([*ctest, "--show-only=json-v1"])
        entries: list[dict[str, Any]] = json.loads(listing)["tests"]
        return entries

    def run(self, selection: Selection) -> Tally:
        directory = self.variant.build("build.ninja", packages=[*host.TEST, *self.packages])
        ctest: Command = [
            "ctest", "--test-dir", directory, "--label-regex", f"^({self.labels})$",
            *([] if selection.long else ["--label-exclude", "^long$"]),
            *(["--tests-regex", selection.pattern] if selection.pattern else []),
        ]  # fmt: skip
        targets = [f"for-{entry['name']}" for entry in self._list(ctest)]
        if not targets:
            return Tally()
        self.variant.build(*(["all"] if self.builds_all and not selection.pattern else targets))
        # The listing has an entry's command only once that is built.
        programs = {entry["name"]: Path(entry["command"][0]).name for entry in self._list(ctest)}
        with tempfile.TemporaryDirectory() as scratch:
            report = Path(scratch) / "ctest.xml"
            status = _call([
                *ctest, "--parallel", str(selection.jobs),
                "--output-on-failure", "--no-label-summary", *reports.ctest_options(report),
            ])  # fmt: skip
            tally = reports.from_ctest(report, programs) if report.exists() else Tally()
        if status:
            tally.blame(self.name)
        return tally


@dataclass(frozen=True)
class PytestPart:
    name: str
    group: str
    arguments: tuple[str, ...]
    quick = True

    def run(self, selection: Selection) -> Tally:
        host.require([*host.BUILD, *host.TEST])
        with tempfile.TemporaryDirectory() as scratch:
            report = Path(scratch) / "pytest.xml"
            status = _call([
                host.SYSTEM_PYTHON, "-u", "-m", "pytest", "--no-header", "--tb=short",
                "-c", "pytest.ini", "--durations=5", f"--junit-xml={report}", *self.arguments,
                *(["--all"] if selection.long else []),
                *(["-k", selection.pattern] if selection.pattern else []),
            ])  # fmt: skip
            tally = reports.from_pytest(report) if report.exists() else Tally()
        if status not in (0, _PYTEST_FOUND_NONE):
            tally.blame(self.name)
        return tally


Part = CTestPart | PytestPart


def every() -> list[Part]:
    """The longest come first, so that none is left to run alone at the end."""
    default, newer = cmake.RELEASES
    guests = [
        PytestPart(f"guest-{series}", "guest", ("tests/guest", f"--kernel={series}"))
        for series in contents.KERNELS
    ]
    folders = {file.parent.name for file in paths.CHECKOUT.glob("tests/*/test_*.py")} - {"guest"}
    return [
        guests[0],
        CTestPart(cmake.sanitized("address", default), ".*", builds_all=True),
        *guests[1:],
        *(PytestPart(name, name, (f"tests/{name}",)) for name in sorted(folders)),
        CTestPart(cmake.sanitized("address", newer), "native|robust|selftest", quick=False),
        CTestPart(cmake.sanitized("fuzzer", default), "fuzz", quick=False, packages=host.FUZZ),
        CTestPart(cmake.sanitized("thread", default), "thread"),
        CTestPart(cmake.release(newer), "release"),
    ]


def named(name: str) -> list[Part]:
    """A part, a group of them, or the path of a pytest file."""
    if found := [part for part in every() if name in (part.name, part.group)]:
        return found
    if name.endswith(".py") and Path(name).is_file():
        return [PytestPart(name, name, (str(Path(name).resolve()),))]
    known = sorted({word for part in every() for word in (part.name, part.group)})
    raise UsageError(f"'{name}' is neither a pytest file nor one of: {', '.join(known)}")
