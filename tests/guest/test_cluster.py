# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A cluster on each kernel. test_labctl.py has the details of labctl."""

import pytest

PINGPONG = "ibv_rc_pingpong -d mana_0 -g 1 -c -n 20"


def check_pingpong(guest):
    server = guest.start(f"labctl on 2 -- {PINGPONG}")
    guest.wait_for_listener(server, 18515, node=2)
    client = guest.run(f"{PINGPONG} node2")
    assert "invalid data" not in client.stdout + server.wait().stdout


@pytest.mark.long
@pytest.mark.guest(nodes=2)
def test_rc_crosses_between_nodes_before_and_after_faults(guest, kernel):
    assert guest.run("labctl on 2 -- uname -r").stdout.startswith(f"{kernel}.")
    check_pingpong(guest)
    for fault in ("link 2 down", "partition 2"):
        guest.run(f"labctl {fault}")
        assert guest.run("ping -c1 -W2 node2", check=False).status == 1
        guest.run("labctl heal")
        guest.wait_until("ping -c1 -W1 node2")
        check_pingpong(guest)
    guest.run("labctl kill 2")
    assert guest.run("ping -c1 -W2 node2", check=False).status == 1
