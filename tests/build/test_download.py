# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Fetching rdma-core. A local file stands in for the mirror."""

import pytest
from host_tools import files_under, refusal, run

from manalab import packaging
from manalab.paths import CHECKOUT

CACHED = "libmana/rdma-core_56.1.orig.tar.gz"
LOCK = "libmana/rdma-core.lock"


@pytest.fixture(scope="module")
def tarball():
    return packaging.rdma_core_tarball("56.1")


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "a cache"


def download(check, source, cache):
    return check(
        "cmake", "-DMANA_RDMA_CORE=56.1", f"-DMANA_RDMA_CORE_URL={source.as_uri()}",
        "-P", CHECKOUT / "cmake/Download.cmake", env={"XDG_CACHE_HOME": str(cache)},
    )  # fmt: skip


def test_a_release_is_downloaded_once(tarball, cache, tmp_path):
    download(run, tarball, cache)
    assert (cache / CACHED).read_bytes() == tarball.read_bytes()
    assert download(run, tmp_path / "gone", cache) == f"{cache / CACHED}\n"


def test_a_download_with_a_bad_checksum_is_refused_and_not_kept(tarball, cache, tmp_path):
    altered = tmp_path / "altered.tar.gz"
    altered.write_bytes(tarball.read_bytes() + b"\0")
    assert f"{altered.as_uri()}: bad checksum" in download(refusal, altered, cache)
    assert files_under(cache) == {LOCK}


def test_a_failed_download_names_the_way_round_it(cache, tmp_path):
    message = download(refusal, tmp_path / "gone", cache)
    assert "download failed" in message
    assert "-DMANA_RDMA_CORE=/path/to/tarball-or-tree" in message
    assert files_under(cache) == {LOCK}


def test_a_damaged_file_in_the_cache_is_replaced(tarball, cache):
    download(run, tarball, cache)
    (cache / CACHED).write_bytes(tarball.read_bytes()[:1000])
    download(run, tarball, cache)
    assert (cache / CACHED).read_bytes() == tarball.read_bytes()
