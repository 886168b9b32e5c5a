# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rsockets: its own examples, and a TCP program that knows nothing of it."""

import random

import pytest
from comparison import cases, expect_a_send_with_key_0, on_each_stock, run_pair, start_pair
from rdma_pairs import SERVER_ADDRESS, Pair, received

PRELOAD = {"LD_PRELOAD": "/usr/lib/x86_64-linux-gnu/rsocket/librspreload.so"}
FILE = random.Random(6).randbytes(1 << 20)
PORT = 7471


def stream(program, size, options="", server_options=""):
    line = f"{program} -T v {options} -S {size} -C 4 -I 3"
    server, client = f"{line} {server_options} -b {SERVER_ADDRESS}", f"{line} -s {SERVER_ADDRESS}"
    return Pair(server, client, payload=2 * 4 * 3 * size, port=PORT, rdma_cm=True)


STREAMS = {
    "rstream": stream("rstream", 16),
    "rstream-blocking": stream("rstream", 1 << 20, "-T b"),
    # The server sends last, and hangs up. A client that polls then quits with data still unread.
    "rstream-poll": stream("rstream", 5000, server_options="-T a"),
    "riostream": stream("riostream", 16),
    "riostream-large": stream("riostream", 1 << 20),
}


@pytest.mark.parametrize("name", cases(STREAMS, quick=["riostream"]))
def test_a_stream_is_verified(guest, name):
    for result in run_pair(guest, STREAMS[name]):
        # They exit with 0 even after a failed transfer, but then print no figures.
        assert "custom" in result.stdout and "verification failed" not in result.stdout


def start_netcat(guest):
    (guest.directory / "sent").write_bytes(FILE)
    server = guest.start(f"nc -n -l -p {PORT} >arrived", peer=True, env=PRELOAD)
    guest.wait_for_listener(server, PORT, peer=True, rdma_cm=True)
    return server, guest.start(f"nc -n -q 1 {SERVER_ADDRESS} {PORT} <sent", env=PRELOAD)


def test_netcat_copies_a_file_over_rc_through_librspreload(guest):
    before = received(guest)
    assert [end.wait().provider for end in start_netcat(guest)] == ["ours", "ours"]
    assert (guest.directory / "arrived").read_bytes() == FILE
    assert received(guest) - before >= len(FILE)


@on_each_stock
@pytest.mark.parametrize("name", ["rstream", "riostream"])
def test_stock_loses_a_stream(guest, rdma_core, name):
    start_pair(guest, STREAMS[name])
    expect_a_send_with_key_0(guest)
