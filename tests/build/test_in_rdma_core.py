# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""providers/mana can take the place of rdma-core's own folder, with none of our CMake round it."""

import shutil

import pytest
from host_tools import run, unpack_rdma_core

from manalab import cmake
from manalab.paths import CHECKOUT

ENTRIES = {"manadv_alloc_pd", "manadv_init_obj", "manadv_set_context_attr"}


def names_in(library, *options):
    table = run("nm", "--format=just-symbols", "--without-symbol-versions", *options, library)
    return set(table.split())


@pytest.mark.long
def test_the_folder_builds_shared_and_static_inside_rdma_core_65(tmp_path):
    tree, build = unpack_rdma_core("65.0", tmp_path / "rdma-core"), tmp_path / "build"
    shutil.copytree(CHECKOUT / "providers/mana", tree / "providers/mana", dirs_exist_ok=True)
    options = ("-DENABLE_STATIC=1", "-DENABLE_WERROR=1", "-DNO_MAN_PAGES=1", "-DNO_PYVERBS=1")
    run("cmake", "-GNinja", "-S", tree, "-B", build, *options)
    run("ninja", "-C", build, f"-j{cmake.cores()}", "mana", "mana-static")

    shared = (build / "lib/libmana-rdmav65.so").resolve()
    assert shared.match("libmana.so.1.100.*")
    assert names_in(shared, "--dynamic", "--defined-only") >= ENTRIES

    [static] = build.rglob("libmana.a")
    defined = names_in(static, "--extern-only", "--defined-only")
    assert defined >= {*ENTRIES, "verbs_provider_mana"}
    # No link has checked that the archive has all of the provider.
    lacking = names_in(static, "--undefined-only") - defined
    assert {name for name in lacking if "mana" in name} == set()
