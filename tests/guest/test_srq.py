# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Programs that receive through an SRQ. test_ucx.py has UCX and MPI."""

from dataclasses import replace

import pytest
from comparison import cases
from rdma_pairs import BYTES, OURS, ROUNDS, perftest, pingpong

WITH_SRQS = OURS | {"env": {"MANA_SRQ": "1"}}


def srq_pingpong(options=""):
    """Each of its 16 QPs sends once at the start, and those count among the rounds."""
    return replace(pingpong("srq", options), transport="rc", payload=ROUNDS * BYTES)


PAIRS = {
    "ibv_srq_pingpong": srq_pingpong(),
    "ibv_srq_pingpong-e": srq_pingpong("-e"),
    "ib_send_bw": perftest("ib_send_bw", "--use-srq"),
    "ib_send_lat": perftest("ib_send_lat", "--use-srq"),
}


@pytest.mark.parametrize("name", cases(PAIRS, quick=["ibv_srq_pingpong-e"]))
def test_a_program_receives_through_an_srq(guest, name):
    PAIRS[name].run(guest, WITH_SRQS, WITH_SRQS)
