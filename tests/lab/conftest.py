# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
import contextlib
import os
import shutil

import pytest
from lab_process import Lab

from manalab.paths import CHECKOUT


@pytest.fixture
def lab(tmp_path):
    """lab("run", ...) starts ./lab in the test's directory."""
    with contextlib.ExitStack() as started:
        yield lambda *arguments, **options: started.enter_context(
            contextlib.closing(Lab(tmp_path, arguments, **options))
        )


@pytest.fixture
def fake_programs(tmp_path):
    """fake_programs(name=script) returns an environment in which those come first on PATH."""

    def install(**scripts):
        directory = tmp_path / "bin"
        directory.mkdir()
        for name, script in scripts.items():
            program = directory / name.replace("_", "-")
            program.write_text(f"#!/bin/sh\n{script}\n")
            program.chmod(0o755)
        return {"PATH": f"{directory}:{os.environ['PATH']}"}

    return install


@pytest.fixture
def fresh_checkout(tmp_path):
    """A copy of the project with nothing built."""

    def leave_out(directory, names):
        return {"build", ".git"} if directory == str(CHECKOUT) else {"__pycache__"}

    return shutil.copytree(CHECKOUT, tmp_path / "checkout", ignore=leave_out)
