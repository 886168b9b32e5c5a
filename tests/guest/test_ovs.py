# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Open vSwitch with DPDK on mana_0, between its bridge's own port and the peer."""

import random

import pytest

from manalab.harness.programs import SOURCES

VSCTL = "ovs-vsctl --db=unix:/run/ovs/db.sock"


@pytest.mark.long
@pytest.mark.guest(packages=("openvswitch-switch-dpdk",), spoils=True)
def test_ping_and_a_tcp_copy_cross_the_bridge(guest, provider):
    assert guest.run(["sh", SOURCES / "ovs_bridge.sh"], timeout=400).provider == provider
    assert guest.run(f"{VSCTL} get Interface p0 error").stdout == "[]\n"
    guest.wait_until("ping -c1 -W5 192.0.2.2")

    data = random.Random(1).randbytes(1 << 20)
    (guest.directory / "sent").write_bytes(data)
    receiver = guest.start("nc -n -l -p 7000 >arrived", peer=True)
    guest.wait_for_listener(receiver, 7000, peer=True)
    guest.start("nc -n 192.0.2.2 7000 <sent")
    guest.wait_until(f"[ $(wc -c <arrived) = {len(data)} ]")
    guest.run("cmp sent arrived")
    # OVS renews its statistics every five seconds.
    guest.wait_until(f"[ $({VSCTL} get Interface p0 statistics:tx_bytes) -gt {len(data)} ]",
                     timeout=60)
