# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The parts of the test suite. Each runs by itself, and so beside any other."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .. import cmake, contents, host, paths
from ..errors import UsageError
from ..process import Command, spawn
from ..steps import Step
from . import tally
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
    # What to build. With None, only the programs that the chosen tests name.
    target: str | None = None
    group = "native"

    @property
    def name(self) -> str:
        return self.variant.name

    def _programs(self, ctest: Command) -> list[str]:
        """CTest's listing leaves out a command that is not built yet, so read its files."""
        directory = self.variant.build("build.ninja")
        listing = Step(f"listing {self.name}", quiet=True).output([*ctest, "--show-only=json-v1"])
        names = {test["name"] for test in json.loads(listing)["tests"]}
        programs = {"provider"}
        for file in directory.rglob("CTestTestfile.cmake"):
            for name, rest in re.findall(r"^\w+\((?:\[=\[)?([\w.-]+)(.*)", file.read_text(), re.M):
                if name in names:
                    programs.update(re.findall(re.escape(f"{directory}/") + r"(bin/[\w-]+)", rest))
        return sorted(programs)

    def run(self, selection: Selection) -> Tally:
        directory = self.variant.build(packages=host.TEST)
        ctest: Command = [
            "ctest", "--test-dir", directory, "--label-regex", f"^({self.labels})$",
            *([] if selection.long else ["--label-exclude", "^long$"]),
            *(["--tests-regex", selection.pattern] if selection.pattern else []),
        ]  # fmt: skip
        self.variant.build(*([self.target] if self.target else self._programs(ctest)))
        report = directory / "ctest.xml"
        report.unlink(missing_ok=True)
        status = _call([
            *ctest, "--parallel", str(selection.jobs),
            "--output-on-failure", "--no-label-summary", "--output-junit", report,
            "--test-output-size-passed", str(1 << 26), "--test-output-size-failed", str(1 << 26),
        ])  # fmt: skip
        return (tally.from_ctest(report) if report.exists() else Tally()).with_failure(status)


@dataclass(frozen=True)
class PytestPart:
    name: str
    group: str
    arguments: tuple[str, ...]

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
            counted = tally.from_pytest(report) if report.exists() else Tally()
        return counted.with_failure(status not in (0, _PYTEST_FOUND_NONE))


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
        CTestPart(cmake.sanitized("address", default), ".*", "all"),
        *guests[1:],
        *(PytestPart(name, name, (f"tests/{name}",)) for name in sorted(folders)),
        CTestPart(cmake.sanitized("address", newer), "native|robust|selftest"),
        CTestPart(cmake.sanitized("thread", default), "thread"),
        CTestPart(cmake.sanitized("fuzzer", default), "fuzz", "fuzzers"),
    ]


def named(name: str) -> list[Part]:
    """A part, a group of them, or the path of a pytest file."""
    if found := [part for part in every() if name in (part.name, part.group)]:
        return found
    if name.endswith(".py") and Path(name).is_file():
        return [PytestPart(name, name, (str(Path(name).resolve()),))]
    known = sorted({word for part in every() for word in (part.name, part.group)})
    raise UsageError(f"'{name}' is neither a pytest file nor one of: {', '.join(known)}")
