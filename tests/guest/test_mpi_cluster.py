# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Open MPI over libfabric, with a rank on each of four nodes."""

import pytest
from comparison import expect_a_send_with_key_0

pytestmark = [pytest.mark.long, pytest.mark.guest(nodes=4)]

# What programs/mpi_alltoall.c brings each rank from each other one
BYTES = 568292


def start_alltoall(guest):
    return guest.start([
        "mpirun", "--host", "node1,node2,node3,node4", "--mca", "pml", "cm", "--mca", "mtl", "ofi",
        "--mca", "mtl_ofi_provider_include", "verbs;ofi_rxm", guest.compile("mpi_alltoall.c"),
    ])


def test_all_to_all_goes_over_rc(guest):
    before = guest.counters()["adapters"]
    result = start_alltoall(guest).wait(600)
    assert result.provider == "ours"
    assert sorted(result.stdout.splitlines()) == [
        f"rank {rank} on node{rank + 1}: {BYTES} bytes from each" for rank in range(4)
    ]
    for old, new in zip(before, guest.counters()["adapters"]):
        assert new["rc_rx_bytes"] - old["rc_rx_bytes"] >= 3 * BYTES


# Its ranks hang, and outlive an mpirun that is killed.
@pytest.mark.guest(provider="stock", spoils=True, allow=("memory-key",))
def test_stock_loses_the_first_message_of_an_all_to_all(guest):
    start_alltoall(guest)
    expect_a_send_with_key_0(guest)
    for node in (2, 3, 4):
        guest.cluster.kill(node)
