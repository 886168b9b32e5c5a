# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""perftest's options. test_rdma_programs.py runs each of its programs plainly."""

from dataclasses import replace

import pytest
from comparison import cases, expect_failure, on_each_stock, run_pair, start_pair
from rdma_pairs import BYTES, IPV4_GID, ROUNDS, perftest, with_devices

VARIANTS = {
    "all-sizes": with_devices(f"ib_write_bw -F -x {IPV4_GID} -a -n 5 -t 2", 5 * ((16 << 20) - 2)),
    "both-ways": replace(perftest("ib_send_bw", "-b"), payload=2 * ROUNDS * BYTES),
    "send-events": perftest("ib_send_bw", "-e"),
    "read-events": perftest("ib_read_bw", "-e"),
    "64-qps": replace(perftest("ib_send_bw", "-q 64", size=64), payload=64 * ROUNDS * 64),
    "chains": perftest("ib_write_bw", "-l 32", rounds=128),
    "deep-sends": perftest("ib_send_bw", "-t 512", rounds=1024, size=64),
    "deep-reads": perftest("ib_read_bw", "-t 512", rounds=1024, size=64),
    "no-lock": perftest("ib_write_bw", "--no_lock"),
    "uc-send": replace(perftest("ib_send_bw", "-c UC"), transport="uc"),
    "uc-write": replace(perftest("ib_write_bw", "-c UC"), transport="uc"),
}
STOCK_FAILS = {
    "56.1": {"deep-reads", "no-lock", "uc-send", "uc-write"},
    "65.0": {"deep-reads", "no-lock"},
}
RAW_SENDER = "raw_ethernet_bw --client -d manae_0 -F -B 02:4d:41:4e:00:01 -E 02:00:00:00:ff:fe"


@pytest.mark.parametrize("name", cases(VARIANTS, quick=["read-events", "chains"]))
def test_a_variant_runs(guest, name):
    run_pair(guest, VARIANTS[name])


@on_each_stock
@pytest.mark.parametrize("name", VARIANTS)
def test_stock_runs_the_variants_that_it_has_the_verbs_for(guest, rdma_core, name):
    if name in STOCK_FAILS[rdma_core]:
        expect_failure(start_pair(guest, VARIANTS[name]), "Couldn't")
    else:
        run_pair(guest, VARIANTS[name])


@pytest.mark.long
def test_perftest_sends_nothing_inline_on_an_adapter_that_it_does_not_know(guest):
    client, _ = run_pair(guest, perftest("ib_send_lat", "-I 236", size=200))
    assert "Device not recognized to implement inline feature" in client.stderr
    assert "Max inline data : 0[B]" in client.stdout


@pytest.mark.long
@pytest.mark.parametrize("program, options, words", [
    ("ib_send_bw", "-c UD", "Unable to create QP"),
    ("ib_send_bw", "--use-srq", "Failed to exchange data"),
    ("ib_atomic_bw", "", "Couldn't post send"),
])
def test_what_is_lacking_or_not_turned_on_fails_at_once(guest, program, options, words):
    pair = with_devices(f"{program} -F -x {IPV4_GID} {options}", 0)
    expect_failure(start_pair(guest, pair), words)


@pytest.mark.long
def test_the_raw_sender_wants_a_port_that_is_up_and_a_raw_qp_one_that_is_down(guest, provider):
    expect_failure(guest.start(RAW_SENDER), "Couldn't create IB resources")
    guest.take_netdev_down(0)
    expect_failure(guest.start(RAW_SENDER), "Port number 1 state is Down")
