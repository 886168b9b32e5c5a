# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Open MPI over libfabric and over UCX, with a rank on each of four nodes."""

import pytest
from comparison import expect_a_send_with_key_0
from test_ucx import SETTINGS

pytestmark = [pytest.mark.long, pytest.mark.guest(nodes=4)]

# What programs/mpi_alltoall.c brings each rank from each other one
BYTES = 568292
OPTIONS = {
    "libfabric": "--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include verbs;ofi_rxm".split(),
    "ucx": [word for name, value in SETTINGS.items() for word in ("-x", f"{name}={value}")],
}


def start_alltoall(guest, library):
    hosts = ("--host", "node1,node2,node3,node4")
    return guest.start(["mpirun", *hosts, *OPTIONS[library], guest.compile("mpi_alltoall.c")])


@pytest.mark.parametrize("library", OPTIONS)
def test_all_to_all_goes_over_rc(guest, library):
    before = guest.counters()["adapters"]
    result = start_alltoall(guest, library).wait(600)
    assert result.provider == "ours"
    assert sorted(result.stdout.splitlines()) == [
        f"rank {rank} on node{rank + 1}: {BYTES} bytes from each" for rank in range(4)
    ]
    for old, new in zip(before, guest.counters()["adapters"]):
        assert new["rc_rx_bytes"] - old["rc_rx_bytes"] >= 3 * BYTES


@pytest.mark.guest(provider="stock")
def test_with_stock_ucx_falls_back_to_tcp(guest):
    before = guest.counters()["adapters"]
    assert start_alltoall(guest, "ucx").wait(600).stdout.count(f"{BYTES} bytes from each") == 4
    for old, new in zip(before, guest.counters()["adapters"]):
        assert new["rc_rx_bytes"] == old["rc_rx_bytes"]


# Its ranks hang, and outlive an mpirun that is killed.
@pytest.mark.guest(provider="stock", spoils=True, allow=("memory-key",))
def test_stock_loses_the_first_message_of_an_all_to_all(guest):
    start_alltoall(guest, "libfabric")
    expect_a_send_with_key_0(guest)
    for node in (2, 3, 4):
        guest.cluster.kill(node)
