# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Gloo's ibverbs transport, with a rank on each of four nodes."""

import subprocess

import pytest

from manalab.harness.programs import SOURCES

pytestmark = [pytest.mark.long, pytest.mark.guest(nodes=4, packages=("libgloo-dev",))]

# A ring brings each rank the numbers of the three others, in each of three rounds.
BYTES = 3 * 3 * 4 * (1 + 1000 + 100000)


def start_ranks(guest, ranks, *options):
    """The host's compiler and C++ library serve, with the guest's Gloo."""
    program, root = guest.directory / "gloo_allreduce", guest.cluster.root
    subprocess.run([
        "g++", "-o", program, SOURCES / "gloo_allreduce.cc", "-idirafter", root / "usr/include",
        root / "usr/lib/libgloo.so.0", "-Wl,--allow-shlib-undefined",
    ], check=True, timeout=600)
    (guest.directory / "store").mkdir()
    return [
        guest.start([program, rank, ranks, "store", *options], node=rank + 1)
        for rank in range(ranks)
    ]


def test_an_allreduce_gives_the_right_sums(guest, provider):
    before = guest.counters()["adapters"]
    for rank in start_ranks(guest, 4):
        result = rank.wait()
        assert (result.stdout, result.provider) == ("correct\n", provider)
    for old, new in zip(before, guest.counters()["adapters"]):
        assert new["rc_rx_bytes"] - old["rc_rx_bytes"] >= BYTES


def test_without_a_barrier_a_rank_that_connects_late_makes_its_peer_run_out_of_retries(guest):
    _, prompt = start_ranks(guest, 2, "late")
    assert "transport retry counter exceeded" in prompt.wait(60, check=False).stderr
