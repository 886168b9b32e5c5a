# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs programs/mpi_check.c on two nodes, under Open MPI or MPICH."""

import re
import subprocess

from manalab import tree
from manalab.harness.programs import SOURCES

WITH_MPICH = ("mpich", "unpack:libmpich-dev")
OPERATIONS = ("sendrecv", "allreduce", "put", "get", "atomic")
# What each operation brings each rank
BYTES = 1092644


def open_mpi(guest, variables):
    exports = [word for name in variables for word in ("-x", name)]
    return ["mpirun.openmpi", "--host", "node1,node2", *exports, guest.compile("mpi_check.c")]


def mpich(guest, variables):
    """Its ABI is not Open MPI's, so it needs a build of its own. It passes on all variables."""
    program, root = guest.directory / "mpi_check", guest.cluster.root
    libraries = root / tree.LIBRARIES
    subprocess.run([
        "gcc", f"--sysroot={root}", "-O2", "-o", program, SOURCES / "mpi_check.c",
        "-isystem", root / "usr/include/x86_64-linux-gnu/mpich", f"-B{libraries}", f"-L{libraries}",
        "-l:libmpich.so.12", "-Wl,--allow-shlib-undefined",
    ], check=True, timeout=600)
    # It would run /usr/bin/ssh, and not the lab's.
    launcher = ("-launcher", "ssh", "-launcher-exec", "/usr/local/bin/ssh")
    return ["mpirun.mpich", *launcher, "-hosts", "node1,node2", "-n", 2, program]


def check_operations(guest, mpi, variables, transport="rc", carried=len(OPERATIONS)):
    """Every byte is right, and that transport carried the bytes of so many operations."""
    before = guest.counters()["adapters"]
    result = guest.run([*mpi(guest, variables), *OPERATIONS], env=variables, timeout=600)
    assert set(re.findall(r"rank \d.*", result.stdout)) == {
        "rank 0 is on node1",
        "rank 1 is on node2",
        *(f"rank {rank}: {name} brought {BYTES} bytes" for rank in (0, 1) for name in OPERATIONS),
    }
    counter = f"{transport}_rx_bytes"
    for old, new in zip(before, guest.counters()["adapters"]):
        assert new[counter] - old[counter] >= carried * BYTES
