# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Open MPI, with a rank on each adapter, over libfabric and over UCX."""

import re
from pathlib import Path

import pytest
from comparison import cases, expect_a_send_with_key_0, expect_failure, on_each_stock

LAUNCHER = Path(__file__).resolve().parent / "programs/peer_shell.sh"
# Both namespaces see both adapters, which two machines would not.
ON_OWN_ADAPTER = ("sh", "-c", 'FI_VERBS_DEVICE_NAME=mana_$OMPI_COMM_WORLD_RANK exec "$@"', "sh")
# What each operation of programs/mpi_check.c brings each rank
BYTES = 1092644

OVER_LIBFABRIC = {"pml": "cm", "mtl": "ofi", "mtl_ofi_provider_include": "verbs;ofi_rxm"}
# Windows fail if the PML is named. cm wins by its priority.
WITH_WINDOWS = OVER_LIBFABRIC | {"pml": "^ucx", "btl": "self,tcp"}
OVER_UCX = {"pml": "ucx", "osc": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any"}
UCX_CURES = ("UCX_TLS=tcp,sm,self", "UCX_TLS=^ud,ud:aux", "UCX_NET_DEVICES=eth0,eth1")


def mpirun(guest, parameters, *operations, variables=()):
    options = [word for name, value in parameters.items() for word in ("--mca", name, value)]
    exports = [word for each in ("LD_LIBRARY_PATH", *variables) for word in ("-x", each)]
    return guest.start([
        "mpirun", "--host", "lab,peer", "--bind-to", "none", "--mca", "plm_ssh_agent", LAUNCHER,
        *options, *exports, *ON_OWN_ADAPTER, guest.compile("mpi_check.c"), *operations,
    ])


def operations_over_rc(guest, parameters, *operations, variables=()):
    """Checks the operations, and returns how many of them fit in each adapter's RC traffic."""
    before = guest.counters()["adapters"]
    result = mpirun(guest, parameters, *operations, variables=variables).wait(600)
    assert result.provider == guest.provider
    assert set(re.findall(r"rank \d.*", result.stdout)) == {
        "rank 0 is on lab",
        "rank 1 is on peer",
        *(f"rank {rank}: {name} brought {BYTES} bytes" for rank in (0, 1) for name in operations),
    }
    after = guest.counters()["adapters"]
    return [(new["rc_rx_bytes"] - old["rc_rx_bytes"]) // BYTES for old, new in zip(before, after)]


def test_messages_and_reductions_go_over_rc(guest):
    assert operations_over_rc(guest, OVER_LIBFABRIC, "sendrecv", "allreduce") == [2, 2]


@pytest.mark.long
def test_a_put_works_beside_them_but_goes_over_tcp(guest):
    assert operations_over_rc(guest, WITH_WINDOWS, "sendrecv", "put") == [1, 1]


@pytest.mark.long
def test_open_mpi_makes_no_window_over_libfabric_alone(guest):
    job = mpirun(guest, OVER_LIBFABRIC | {"btl": "self,ofi"}, "put")
    expect_failure(job, "MPI_ERR_WIN: invalid window")


@on_each_stock
def test_stock_loses_the_first_message(guest, rdma_core):
    mpirun(guest, OVER_LIBFABRIC, "sendrecv")
    expect_a_send_with_key_0(guest)


@pytest.mark.parametrize("provider", cases(["ours", "stock"], quick=["ours"]))
def test_ucx_aborts_in_mpi_init_for_want_of_ud(guest, provider):
    result = expect_failure(mpirun(guest, {"pml": "ucx"}), "failed to create UD QP")
    assert "Failed to create UCP worker" in result.stderr and "is on" not in result.stdout


@pytest.mark.long
@pytest.mark.parametrize("cure, provider", [
    (UCX_CURES[0], "stock"), *((cure, "ours") for cure in UCX_CURES),
])
def test_a_setting_takes_ucx_to_tcp(guest, cure, provider):
    assert operations_over_rc(guest, OVER_UCX, "sendrecv", "put", variables=[cure]) == [0, 0]


@pytest.mark.long
@pytest.mark.parametrize("transports", ["^ud", "^ud_verbs", "^ib"])
def test_ucx_still_opens_ud_when_it_is_merely_excluded(guest, transports):
    result = guest.run("ucx_info -w -u t", env={"UCX_TLS": transports}, check=False)
    assert "failed to create UD QP" in result.stdout
