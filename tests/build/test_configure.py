# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The build's options, and the sources of rdma-core that a user can name."""

import re
import shutil

import pytest
from host_tools import build, configure_command, configure_for, refusal, run, unpack_rdma_core

from manalab import packaging
from manalab.paths import CHECKOUT


def times_of_change(tree):
    return {path: path.lstat().st_ctime_ns for path in [tree, *tree.rglob("*")]}


def drop_last_parameter(file, function):
    text, changes = re.subn(rf"(int {function}\([^)]*),[^,)]*\)", r"\1)", file.read_text())
    assert changes == 1
    file.write_text(text)


@pytest.mark.long
def test_a_named_tree_is_built_against_and_left_as_it_was(tmp_path):
    tree = unpack_rdma_core("65.0", tmp_path / "my rdma-core")
    before = times_of_change(tree)
    run(*configure_for(tree, tmp_path / "my build"))
    build(tmp_path / "my build")
    assert (tmp_path / "my build/lib/libmana-rdmav65.so").resolve().match("libmana.so.1.100.*")
    assert times_of_change(tree) == before


def test_a_named_tarball_is_used_and_its_build_directory_takes_no_other(tmp_path):
    tarball = shutil.copy(packaging.rdma_core_tarball("65.0"), tmp_path / "any name.tgz")
    output = run(*configure_for(tarball, tmp_path / "build"))
    assert "Building libmana-rdmav65.so for rdma-core 65.0" in output
    assert "has no FLUSH" not in output
    assert "Use a new build directory" in refusal(*configure_for("56.1", tmp_path / "build"))


@pytest.mark.long
def test_the_provider_builds_without_what_came_after_release_44(tmp_path):
    """Stands in for that release: dma-buf registration has one argument fewer, and no FLUSH."""
    tree = unpack_rdma_core("56.1", tmp_path / "tree")
    for file in tree.glob("libibverbs/*.[ch]"):
        file.write_text(re.sub(r"\b(IBV_WR_FLUSH|wr_flush)\b", r"\1_hidden", file.read_text()))
    for name in ("driver.h", "cmd_mr.c"):
        drop_last_parameter(tree / "libibverbs" / name, "ibv_cmd_reg_dmabuf_mr")
    source = tree / "libibverbs/cmd_mr.c"
    source.write_text("static struct ibv_command_buffer *driver;\n" + source.read_text())
    output = run(*configure_for(tree, tmp_path / "build"))
    assert "ibv_cmd_reg_dmabuf_mr takes 7 arguments" in output
    assert "has no FLUSH" in output
    build(tmp_path / "build")


@pytest.mark.long
def test_a_private_call_of_unknown_shape_stops_the_configuration(tmp_path):
    tree = unpack_rdma_core("56.1", tmp_path / "tree")
    drop_last_parameter(tree / "libibverbs/driver.h", "ibv_cmd_get_context")
    message = refusal(*configure_for(tree, tmp_path / "build"))
    assert "does not know the arguments of ibv_cmd_get_context" in message


@pytest.mark.parametrize(
    "options, advice",
    [
        (["-DMANA_RDMA_CORE=57.0"], "Choose 56.1 or 65.0"),
        ([f"-DMANA_RDMA_CORE={CHECKOUT}/cmake"], "the path of an rdma-core source tree"),
        ([f"-DMANA_RDMA_CORE={CHECKOUT}/COPYING.md"], "is not a tarball of rdma-core"),
        (["-DMANA_SANITIZE=memory"], "Choose address, thread or fuzzer"),
        (["-DMANA_SANITIZE=fuzzer", "-DCMAKE_C_COMPILER=gcc"], "needs clang"),
        (["-DMANA_TESTS=ON", "-DMANA_SIM=OFF"], "MANA_TESTS needs cmocka, MANA_SIM"),
    ],
    ids=["release", "directory", "file", "sanitizer", "compiler", "dependency"],
)
def test_a_wrong_option_is_refused_with_advice(options, advice, tmp_path):
    assert advice in refusal(*configure_command(tmp_path, "-GNinja", *options))
