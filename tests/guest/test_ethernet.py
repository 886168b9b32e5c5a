# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The adapters as Debian's kernel and ibv_devinfo see them."""

import re

import pytest

from frames import HOST_MAC, Host, adapter_mac


@pytest.mark.parametrize("adapter", [0, 1])
@pytest.mark.quick_on_each("kernel")
def test_ibv_devinfo_shows_an_active_port(guest, kernel, provider, adapter):
    result = guest.run(["ibv_devinfo", "-d", f"mana_{adapter}"], peer=adapter == 1)
    assert result.provider == provider
    assert re.findall(r"state:\s+(\w+)", result.stdout) == ["PORT_ACTIVE"]
    assert re.search(rf"node_guid:\s+004d:41ff:fe4e:0{adapter}01", result.stdout)
    assert re.search(r"link_layer:\s+Ethernet", result.stdout)


def growth(before, after, adapter, counter):
    return after["adapters"][adapter][counter] - before["adapters"][adapter][counter]


@pytest.mark.quick_on_each("kernel")
def test_the_kernels_netdevs_ping_each_other_across_the_switch(guest, kernel):
    before = guest.counters()
    for adapter in (0, 1):
        ping = ["ping", "-A", "-c", 5, "-w", 60, "-s", 4000, guest.ADDRESSES[1 - adapter]]
        assert "wrong data" not in guest.run(ping, peer=adapter == 1).stdout
    after = guest.counters()
    for adapter in (0, 1):
        assert growth(before, after, adapter, "wire_rx_bytes") >= 10 * 4000


def test_tcp_between_the_netdevs_is_segmented_by_the_adapter_and_arrives_whole(guest, kernel):
    before = guest.counters()
    server = guest.start("busybox nc -l -p 5001 -e busybox md5sum", peer=True)
    guest.wait_for_listener(server, 5001, peer=True)
    client = guest.run(
        "head -c 2000000 /dev/urandom >/tmp/data && md5sum </tmp/data &&"
        " busybox nc 192.0.2.2 5001 </tmp/data"
    )
    sent, received = client.stdout.splitlines()
    assert sent == received
    assert growth(before, guest.counters(), 0, "eth_tx_lso_wqes") > 0


def test_the_kernel_answers_a_nic_outside_the_guest(guest, kernel):
    host = Host(guest)
    asker, asked = HOST_MAC + bytes([192, 0, 2, 99]), bytes([192, 0, 2, 1])
    arp = bytes.fromhex("0806 0001 0800 06 04 00")
    host.send(b"\xff" * 6 + HOST_MAC + arp + b"\1" + asker + bytes(6) + asked)
    assert host.receive()[:42] == host.outbound(arp + b"\2" + adapter_mac(0) + asked + asker)
