# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs the host's tools for the tests of the build."""

import os
import shutil
import subprocess

import pytest

from manalab import cmake, packaging
from manalab.paths import CHECKOUT
from manalab.process import spawn

DEADLINE = 900
PROVIDER_ALONE = ("-DMANA_INSPECT=OFF", "-DMANA_SIM=OFF", "-DMANA_SELFTEST=OFF")


def attempt(*command, env=None, **options):
    """Returns the exit status and all the output."""
    with spawn(
        [str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        env={**os.environ, "LC_ALL": "C.UTF-8", **(env or {})}, **options,
    ) as child:  # fmt: skip
        output = child.communicate(timeout=DEADLINE)[0].decode(errors="replace")
    return child.returncode, output


def run(*command, **options):
    status, output = attempt(*command, **options)
    assert status == 0, f"{command} failed:\n{output}"
    return output


def refusal(*command, **options):
    """The output of a command that must fail, on one line, as CMake wraps its messages."""
    status, output = attempt(*command, **options)
    assert status != 0, f"{command} succeeded:\n{output}"
    return " ".join(output.split())


def configure_command(directory, *options, source=CHECKOUT):
    return ["cmake", "-S", source, "-B", directory, *options]


def configure_for(source, directory):
    """The command that configures the provider alone, for that rdma-core."""
    options = ("-GNinja", "-DMANA_MAN_PAGES=OFF", "-DMANA_WERROR=ON", *PROVIDER_ALONE)
    return configure_command(directory, f"-DMANA_RDMA_CORE={source}", *options)


def unpack_rdma_core(release, directory):
    directory.mkdir()
    run("tar", "-xf", packaging.rdma_core_tarball(release), "--strip-components=1", "-C", directory)
    return directory


def conda_environment(prefix, package):
    if not shutil.which("micromamba"):
        pytest.skip(f"micromamba is missing, and this test needs conda-forge's {package}")
    run("micromamba", "create", "--yes", "--override-channels", "--channel=conda-forge",
        f"--prefix={prefix}", package)  # fmt: skip
    return prefix


def build(directory):
    run("cmake", "--build", directory, "--parallel", cmake.cores())


def files_under(directory):
    """The relative path of each file and link."""
    paths = (path for path in directory.rglob("*") if path.is_symlink() or path.is_file())
    return {str(path.relative_to(directory)) for path in paths}
