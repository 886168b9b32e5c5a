# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""When the lab builds the patched mana_ib, and what the script that builds it refuses."""

import os
import shutil
import subprocess
import tarfile

import pytest

from manalab import contents, paths, ud_module
from manalab.config import Config

RELEASE = "7.3.4+deb13-amd64"


def test_a_change_to_the_patch_the_script_or_the_kernel_is_not_found_in_the_cache(
    tmp_path, monkeypatch
):
    original = ud_module.folder(RELEASE)
    monkeypatch.setattr(ud_module, "SOURCES", shutil.copytree(ud_module.SOURCES, tmp_path / "copy"))
    assert ud_module.folder(RELEASE) == original
    folders = {original, ud_module.folder("7.3.8+deb13-amd64")}
    for source in ud_module.SOURCES.iterdir():
        source.write_text(source.read_text() + "\n")
        folders.add(ud_module.folder(RELEASE))
    assert len(folders) == 4


def test_the_patched_kernel_adds_nothing_to_the_tree_that_all_guests_share():
    assert Config(kernel=contents.UD_KERNEL).tree_entries == Config().tree_entries


@pytest.mark.parametrize("headers, words", [
    (".", "is of Linux 7.3.4, and not of 7.3.45+deb13-amd64"),
    ("nowhere", "the headers of 7.3.45+deb13-amd64 are not installed"),
])
def test_the_script_needs_the_releases_own_source_and_headers(tmp_path, headers, words):
    makefile, source = tmp_path / "Makefile", tmp_path / "linux source.tar"
    makefile.write_text("VERSION = 7\nPATCHLEVEL = 3\nSUBLEVEL = 4\n")
    with tarfile.open(source, "w") as archive:
        for name in "Makefile", "drivers/infiniband/hw/mana/qp.c", "include/uapi/rdma/mana-abi.h":
            archive.add(makefile, f"linux/{name}")
    command = [paths.CHECKOUT / "kernel/build-module", "7.3.45+deb13-amd64", source, "mana_ib.ko"]
    result = subprocess.run(command, cwd=tmp_path, env={**os.environ, "KDIR": headers},
                            capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and words in result.stderr
