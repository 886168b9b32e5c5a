# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Debian's own programs that need ibv_wr_*, ibv_query_qp or inline data, unmodified."""

import pytest

RDMA_SERVER_PORT = 7471


@pytest.mark.quick_on_each("kernel")
def test_ibv_rc_pingpong_posts_with_the_new_api(guest, kernel):
    command = ["ibv_rc_pingpong", "-N", "-c", "-g", 1, "-n", 100]
    server = guest.start([*command, "-d", "mana_1"], peer=True)
    guest.wait_for_listener(server, 18515, peer=True)
    client = guest.run([*command, "-d", "mana_0", guest.ADDRESSES[1]])
    for result in (client, server.wait()):
        assert result.provider == "ours"
        assert "100 iters" in result.stdout and "invalid data" not in result.stdout


def run_over_rdma_cm(guest, server_command, client_command):
    server = guest.start(server_command, peer=True)
    guest.wait_for_listener(server, RDMA_SERVER_PORT, peer=True, rdma_cm=True)
    client = guest.run(client_command, timeout=600)
    server = server.wait()
    assert client.provider == server.provider == "ours"
    return server, client


def test_rdma_client_and_rdma_server_exchange_inline_messages(guest):
    address = guest.ADDRESSES[1]
    server, client = run_over_rdma_cm(guest, ["rdma_server", "-s", address],
                                      ["rdma_client", "-s", address])
    assert "rdma_server: end 0" in server.stdout and "rdma_client: end 0" in client.stdout
    assert "doesn't support IBV_SEND_INLINE" not in server.stdout + client.stdout


@pytest.mark.long
def test_rstream_verifies_inline_and_larger_transfers(guest):
    for size in (16, 65536):
        command = ["rstream", "-T", "v", "-S", size, "-C", 4, "-I", 5]
        results = run_over_rdma_cm(guest, [*command, "-b", guest.ADDRESSES[1]],
                                   [*command, "-s", guest.ADDRESSES[1]])
        for result in results:
            # It exits with 0 even after a failed transfer, but then prints no figures.
            assert "custom" in result.stdout and "verification failed" not in result.stdout
