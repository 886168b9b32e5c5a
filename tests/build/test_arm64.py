# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The native tests, cross-built for arm64 and run under qemu-user."""

from pathlib import Path

import pytest
from host_tools import attempt, run

from manalab import arm64, cmake

pytestmark = pytest.mark.long

COMPILER = "aarch64-linux-gnu-gcc"


def environment_for(page_kib, directory):
    if page_kib == 4:
        return {}
    source, preload = Path(__file__).with_name("whole_pages.c"), directory / "whole_pages.so"
    run(COMPILER, "-shared", "-fPIC", source, "-o", preload)
    return {"QEMU_PAGESIZE": str(page_kib * 1024), "QEMU_SET_ENV": f"LD_PRELOAD={preload}"}


def emulated_page_size(environment, directory):
    (directory / "page.c").write_text(
        "#include <unistd.h>\nint main(void) { return getpagesize() / 1024; }\n"
    )
    run(COMPILER, "-static", "page.c", "-o", "page", cwd=directory)
    return attempt("qemu-aarch64", directory / "page", env=environment)[0]


@pytest.mark.parametrize(
    "page_kib, labels",
    [(4, "native|robust|selftest|model|rnic|wire"), (64, "native|robust")],
    ids=["4K", "64K"],
)
def test_the_native_tests_pass(page_kib, labels, tmp_path):
    directory = arm64.variant().build("all")
    environment = environment_for(page_kib, tmp_path)
    if emulated_page_size(environment, tmp_path) != page_kib:
        pytest.skip("this qemu-user cannot choose the page size")
    run(
        "ctest", "--test-dir", directory, "--parallel", cmake.cores(), "--output-on-failure",
        "--no-tests=error", "--label-regex", f"^({labels})$", "--label-exclude", "^long$",
        env=environment,
    )  # fmt: skip
