# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rdma-core's examples and perftest move data between the two adapters."""

import pytest
from comparison import cases
from rdma_pairs import OURS, RPING, STACKS, STOCK, UCMATOSE, perftest, pingpong

ON_EVERY_KERNEL = {
    "ibv_rc_pingpong": pingpong("rc"),
    "ibv_rc_pingpong-e": pingpong("rc", "-e"),
    "ib_send_bw": perftest("ib_send_bw"),
    "ib_write_bw": perftest("ib_write_bw"),
    "ib_read_bw": perftest("ib_read_bw"),
    "ib_send_lat": perftest("ib_send_lat"),
    "ib_write_lat": perftest("ib_write_lat"),
    "ib_read_lat": perftest("ib_read_lat"),
    "ib_write_bw-q4": perftest("ib_write_bw", "-q 4"),
}
# Linux 6.12 has neither UC nor rdma_cm.
ON_7_3 = {
    "ibv_uc_pingpong": pingpong("uc"),
    "rping": RPING,
    "ucmatose": UCMATOSE,
    "ib_send_bw-R": perftest("ib_send_bw", "-R"),
    "ib_read_bw-R-q4": perftest("ib_read_bw", "-R -q 4"),
    "ib_write_lat-R": perftest("ib_write_lat", "-R"),
}
PAIRS = ON_EVERY_KERNEL | ON_7_3
DEEP_READS = perftest("ib_read_bw", "-t 300", rounds=1000, size=64)


@pytest.mark.parametrize("name", cases(
    ON_EVERY_KERNEL, quick=["ibv_rc_pingpong-e", "ib_send_bw", "ib_write_lat", "ib_read_bw"]))
def test_an_rc_program_runs(guest, kernel, name, provider):
    PAIRS[name].run(guest, STACKS[provider], STACKS[provider])


@pytest.mark.parametrize("name", cases(
    ON_7_3, quick=["ibv_uc_pingpong", "ucmatose", "ib_send_bw-R"]))
def test_a_program_that_needs_uc_or_rdma_cm_runs(guest, name, provider):
    PAIRS[name].run(guest, STACKS[provider], STACKS[provider])


@pytest.mark.guest(kernel="6.17")
@pytest.mark.parametrize("name", cases([name for name in ON_7_3 if "_uc_" not in name], ["rping"]))
def test_a_program_that_needs_rdma_cm_runs_on_6_17(guest, name, provider):
    PAIRS[name].run(guest, STACKS[provider], STACKS[provider])


@pytest.mark.parametrize("server, client", [("ours", "stock"), ("stock", "ours")])
@pytest.mark.parametrize("name", cases(["ibv_rc_pingpong", "ibv_uc_pingpong", "rping"], ["rping"]))
def test_ours_talks_to_stock(guest, name, server, client):
    PAIRS[name].run(guest, STACKS[server], STACKS[client])


def test_ours_keeps_300_reads_posted(guest, kernel):
    DEEP_READS.run(guest, OURS, OURS)


@pytest.mark.long
def test_stock_cannot_keep_300_reads_posted(guest):
    server = guest.start(DEEP_READS.server.split(), peer=True, **STOCK)
    guest.wait_for_listener(server, DEEP_READS.port, peer=True)
    client = guest.run(DEEP_READS.client.split(), check=False, **STOCK)
    assert client.provider == "stock"
    assert "Couldn't post send: qp 0 scnt=128" in client.stderr


@pytest.mark.long
@pytest.mark.parametrize("name", PAIRS)
def test_a_program_runs_on_ours_built_for_65(guest, name):
    stack = OURS | {"rdma_core": "65.0"}
    PAIRS[name].run(guest, stack, stack)


@pytest.mark.long
@pytest.mark.parametrize("program", ["ib_send_bw", "ib_write_bw", "ib_read_bw"])
def test_messages_of_16_mib_arrive(guest, program):
    perftest(program, "-t 2", rounds=5, size=16 << 20).run(guest, OURS, OURS)
