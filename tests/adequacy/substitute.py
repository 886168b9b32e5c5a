# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Another build of the provider, put under the test programs that ./lab test has built."""

import os
import shutil
import subprocess

from manalab import cmake, host, paths
from manalab.process import spawn
from manalab.steps import Step
from manalab.testing import reports

# The random sequences come first, as they notice most bugs at once.
LABELS = {"address": ("robust", "native"), "thread": ("thread",)}
DEADLINE = 3600


class Substitute:
    """It is built from a copy of the checkout, and without optimisation, which is quicker."""

    def __init__(self, directory, sanitizer, option):
        self.sources = directory / "source/providers/mana"
        self.directory = directory / "build"
        self._labels = LABELS[sanitizer]
        programs = cmake.sanitized(sanitizer, cmake.RELEASES[0])
        self._programs = programs.build("native-tests", "robust-tests", packages=host.TEST)
        shutil.copytree(
            paths.CHECKOUT, directory / "source", ignore=shutil.ignore_patterns("build", ".*")
        )
        Step("configuring the substitute").run([
            "cmake", "-G", "Ninja", "-S", directory / "source", "-B", self.directory,
            "-DCMAKE_BUILD_TYPE=Debug", "-DMANA_SIM=OFF", "-DMANA_SELFTEST=OFF", option,
        ])  # fmt: skip

    def _failure_among(self, label):
        report = self.directory / "ctest.xml"
        report.unlink(missing_ok=True)
        command = [
            "ctest", "--test-dir", self._programs, "--stop-on-failure", "--output-on-failure",
            "--no-tests=error", "--label-regex", f"^{label}$", "--label-exclude", "^long$",
            *reports.ctest_options(report),
        ]  # fmt: skip
        environment = {**os.environ, "LD_LIBRARY_PATH": str(self.directory / "lib")}
        with spawn(command, env=environment, stdout=subprocess.PIPE) as ctest:
            output = ctest.communicate(timeout=DEADLINE)[0].decode(errors="replace")
        print(output[-10000:])
        return ctest.returncode and reports.from_ctest(report, {}).failures()[0]

    def first_failure(self):
        """Builds the provider and runs the quick tests. Names the first that fails, if any."""
        Step("building the substitute").run(
            ["ninja", "-C", self.directory, f"-j{cmake.cores()}", "provider"]
        )
        return next(filter(None, map(self._failure_among, self._labels)), None)
