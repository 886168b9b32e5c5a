# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""With the patched kernel, MPI over UCX needs no setting of UCX."""

import pytest
from mpi_jobs import WITH_MPICH, check_operations, mpich

from manalab.contents import UD_KERNEL

pytestmark = [pytest.mark.long, pytest.mark.guest(kernel=UD_KERNEL, nodes=2, packages=WITH_MPICH)]


@pytest.mark.parametrize("loss", [0, 1])
def test_mpich_runs_over_ud(guest, loss):
    """UCX adds TCP as a second lane, and gives it the bytes of one operation in five."""
    guest.impair(loss=loss)
    check_operations(guest, mpich, {}, "ud", carried=4)


def test_mpich_runs_over_rc_once_srqs_are_on(guest):
    check_operations(guest, mpich, {"MANA_SRQ": "1"}, "rc")
