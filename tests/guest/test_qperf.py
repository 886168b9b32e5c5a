# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""qperf, which can address a RoCE port only through rdma_cm."""

import re

import pytest
from comparison import cases, expect_failure, on_each_stock, run_pair, start_pair
from rdma_pairs import SERVER_ADDRESS, Pair

RC_TESTS = (
    "rc_bw", "rc_bi_bw", "rc_lat", "rc_rdma_read_bw", "rc_rdma_read_lat", "rc_rdma_write_bw",
    "rc_rdma_write_lat", "rc_rdma_write_poll_lat",
)
REFUSALS = {
    "-cm1 rc_compare_swap_mr": "failed to post compare and swap",
    "-cm1 rc_fetch_add_mr": "failed to post fetch and add",
    "-li mana_0 -ri mana_1 rc_bw": "failed to modify QP to RTR",
    "-li mana_0 -ri mana_1 uc_bw": "failed to modify QP to RTR",
}


def qperf(arguments):
    return Pair("qperf", f"qperf {SERVER_ADDRESS} -to 120 -t 1 {arguments} quit", 1, port=19765)


@pytest.mark.parametrize("name", cases(RC_TESTS, quick=["rc_bi_bw"]))
def test_an_rc_test_gives_a_figure(guest, name):
    client, _ = run_pair(guest, qperf(f"-cm1 {name}"))
    assert re.match(rf"{name}:\n +(bw|latency) += +[1-9]", client.stdout)


@pytest.mark.long
@pytest.mark.parametrize("arguments", REFUSALS)
def test_atomics_and_addressing_by_lid_fail_at_once(guest, arguments):
    expect_failure(start_pair(guest, qperf(arguments)), REFUSALS[arguments])


@on_each_stock
def test_stock_cannot_answer_its_query_of_the_qp(guest, rdma_core):
    expect_failure(start_pair(guest, qperf("-cm1 rc_bw")), "query QP failed")
