# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""One library runs on the libibverbs of rdma-core 45 to 56, and declines a device on any other."""

import errno
import re
import shutil
from pathlib import Path

import pytest
from host_tools import attempt, conda_environment, configure_for, run, unpack_rdma_core

from manalab import cmake, packaging, tree
from manalab.paths import CHECKOUT
from tests.selftest.selftest_report import SUITE_BREAKS

# The output goes to a pipe. A file in its place would lose lines.
LOG = {"VERBS_LOG_LEVEL": "1", "VERBS_LOG_FILE": "/proc/self/fd/1"}
REASON = "this libmana was built for rdma-core 45 to 56, but"


@pytest.fixture(scope="module")
def built():
    return cmake.release().build("provider", "manasim-uverbs", "open_device")


def open_device(built, libibverbs):
    """With the default build of the provider, and the libibverbs in that directory."""
    return attempt(built / "bin/open_device", env={
        "LD_PRELOAD": f"{built}/lib/libmanasim-uverbs.so", "LD_LIBRARY_PATH": str(libibverbs),
        "RDMAV_DRIVERS": f"{built}/lib/libmana", **LOG,
    })  # fmt: skip


def copy_libibverbs(source, directory, name):
    shutil.copy(source / "lib/libibverbs.so.1", directory / name)
    if name != "libibverbs.so.1":
        (directory / "libibverbs.so.1").symlink_to(name)


@pytest.mark.parametrize("version", [".1.14.45.0", ".1.14.56.4", ".1"])
def test_a_libibverbs_that_fits_is_served_if_its_name_is_in_range_or_tells_nothing(
    built, tmp_path, version
):
    copy_libibverbs(built, tmp_path, "libibverbs.so" + version)
    assert open_device(built, tmp_path) == (0, "")


@pytest.mark.parametrize("name", ["libibverbs.so.1.14.44.12", "libibverbs.so.1.14.57.0"])
def test_a_libibverbs_of_another_release_is_declined_by_name(built, tmp_path, name):
    copy_libibverbs(built, tmp_path, name)
    status, log = open_device(built, tmp_path)
    assert status == errno.ELIBBAD
    assert f"{REASON} {tmp_path / name} is of another release\n" in log


@pytest.fixture(scope="module")
def to_patch(tmp_path_factory):
    directory = tmp_path_factory.mktemp("patched")
    run(*configure_for(unpack_rdma_core("56.1", directory / "tree"), directory / "build"))
    return directory


@pytest.mark.long
@pytest.mark.parametrize("header, member, replacement, reason", [
    ("verbs.h", r"void \(\*wr_flush\)", r"void *added; \g<0>", "lays out a QP differently"),
    ("verbs.h", r"struct verbs_context {", r"\g<0> void *added;", "lays out a context differently"),
    ("driver.h", r"void \(\*free_context\)", r"void *added; \g<0>", "has another table of verbs"),
], ids=["qp", "context", "verbs"])  # fmt: skip
def test_a_patch_that_moves_a_member_is_declined(
    built, to_patch, header, member, replacement, reason
):
    def patch(file, pattern, replacement):
        text, changes = re.subn(pattern, replacement, originals.setdefault(file, file.read_text()))
        assert changes == 1
        file.write_text(text)

    originals, sources = {}, to_patch / "tree/libibverbs"
    try:
        patch(sources / header, member, replacement)
        if header == "driver.h":  # libibverbs fills one such table by position.
            patch(sources / "dummy_ops.c", r"\tfree_context,", r"\tNULL, free_context,")
        run("cmake", "--build", to_patch / "build", "--target", "ibverbs")
    finally:
        for file, text in originals.items():
            file.write_text(text)
    status, log = open_device(built, to_patch / "build/lib")
    assert status == errno.ELIBBAD
    assert f"{REASON} {to_patch}/build/lib/libibverbs.so.1.14.56.1 {reason}\n" in log


@pytest.mark.long
@pytest.mark.guest(pristine=True, allow=(*SUITE_BREAKS, "cq-unrung"))  # A probe breaks that rule.
def test_the_packaged_library_passes_the_self_test_on_conda_forges_53(guest):
    prefix = conda_environment(guest.directory / "conda", "rdma-core=53.0")
    for deb in packaging.build("deb"):
        run("dpkg-deb", "--extract", deb, guest.directory)
    libraries = {"LD_LIBRARY_PATH": f"{guest.directory / tree.LIBRARIES}:{prefix}/lib"}
    result = guest.run(["usr/bin/mana-selftest", "--timeout=120"], env=libraries, timeout=1800)
    assert (result.provider, result.rdma_core) == ("ours", "53.0")
    passed = re.search(r"^(\d+) passed, 0 failed", result.stdout, re.M)
    assert passed and int(passed[1]) >= 165, result.stdout


@pytest.mark.long
def test_the_lab_builds_against_a_tarball_that_is_named_from_the_working_directory(tmp_path):
    shutil.copy(packaging.rdma_core_tarball("65.0"), tmp_path / "my rdma-core.tgz")
    output = run(CHECKOUT / "lab", "libdir", "--rdma-core", "my rdma-core.tgz", cwd=tmp_path)
    libraries = Path(output.splitlines()[-1])
    try:
        assert (libraries / "libmana-rdmav65.so").resolve().match("libmana.so.1.100.*")
    finally:
        shutil.rmtree(libraries.parent)
