# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What DPDK's MANA driver can do beyond forwarding, through programs/dpdk_port.c."""

import random
import re

import pytest

from dpdk import Port
from frames import Flow, Host, macs_swapped, vlan_tag
from manalab.guest.packets import TCP, UDP

FLOWS = [Flow(number) for number in range(32)]
KINDS = [Flow(1, protocol, version) for protocol in (TCP, UDP) for version in (4, 6)]
KEYS = [random.Random(seed).randbytes(40) for seed in (3, 4)]


def noise(size):
    return random.Random(size).randbytes(size)


@pytest.fixture
def host(guest):
    guest.take_netdev_down(0)
    return Host(guest)


@pytest.fixture
def port(guest, host):
    held = Port(guest)
    yield held
    held.close()


def check_reflection(port, host, count, window):
    frames = [host.inbound(FLOWS[n % len(FLOWS)].packet(noise(18 + n % 997))) for n in range(count)]
    port.tell("reflect", count)
    assert sorted(host.exchange(frames, window)) == sorted(map(macs_swapped, frames))
    port.answer()


def check_steering(port, host, key, queues):
    flows = [*FLOWS, *KINDS]
    expected = {host.inbound(flow.packet(noise(64))): flow.queue(key, queues) for flow in flows}
    assert len(set(expected.values())) == queues
    host.send(*expected)
    assert {packet.frame: packet.queue for packet in port.receive(len(expected))} == expected


@pytest.mark.quick_on_each("kernel")
def test_a_port_stops_is_reconfigured_and_starts_again(port, host, kernel, provider):
    for queues, descriptors in ((2, 64), (4, 128), (1, 256)):
        port.start(queues, descriptors, key=KEYS[0])
        check_steering(port, host, KEYS[0], queues)
        check_reflection(port, host, 600, window=32)
        port.ask("stop")


def test_a_secondary_process_sends(guest, host, kernel, provider):
    guest.run("echo 48 >/proc/sys/vm/nr_hugepages")
    primary = Port(guest, "-l", 0, "--proc-type=primary")
    primary.start(queues=2)
    secondary = Port(guest, "-l", 1, "--proc-type=secondary")
    for size in range(100, 110):
        for queue, process in enumerate((primary, secondary)):
            frame = host.outbound(Flow(queue).packet(noise(size)))
            process.send(frame, queue)
            assert host.receive() == frame
    secondary.close()
    primary.close()
    guest.run("rm -f /dev/hugepages/rtemap_* && echo 0 >/proc/sys/vm/nr_hugepages")


def test_a_receive_interrupt_wakes_a_sleeper_for_the_right_queue(port, host, kernel, provider):
    port.start(queues=2, interrupts=True, key=KEYS[0])
    port.ask("watch")
    port.ask("arm", 0)
    port.ask("arm", 1)
    assert "woken" not in port.ask("sleep", 200)
    for flow in FLOWS[:8]:
        queue, frame = flow.queue(KEYS[0], 2), host.inbound(flow.packet(noise(64)))
        port.tell("sleep", 60000)
        host.send(frame)
        assert re.findall(r"woken (\d)", port.answer()) == [str(queue)]
        assert [packet.frame for packet in port.receive(1)] == [frame]
        port.ask("arm", queue)


def test_checksums_are_filled_on_the_way_out_and_judged_on_the_way_in(port, host, kernel, provider):
    port.start()
    for flow in KINDS:
        payload = noise(333)
        unsummed = flow.packet(payload, ip_checksum=0, l4_checksum=0)
        port.send(host.outbound(unsummed), offload_checksums=True)
        assert host.receive() == host.outbound(flow.packet(payload))

        host.send(host.inbound(flow.packet(payload)))
        host.send(host.inbound(flow.packet(payload, l4_checksum=1)))
        good, bad = port.receive(2)
        assert (good.l4_checksum, bad.l4_checksum) == ("good", "bad")
    host.send(*(host.inbound(Flow().packet(noise(64), ip_checksum=sum_)) for sum_ in (None, 1)))
    assert [packet.ip_checksum for packet in port.receive(2)] == ["good", "bad"]


def test_a_vlan_tag_is_inserted_and_stripped(port, host, kernel, provider):
    port.start()
    packet = Flow().packet(noise(100))
    port.send(host.outbound(packet), vlan=0xA123)
    assert host.receive() == host.outbound(vlan_tag(0xA123) + packet)
    host.send(host.inbound(vlan_tag(0x123) + packet))
    [received] = port.receive(1)
    assert (received.vlan, received.frame) == (0x123, host.inbound(packet))


def test_jumbo_frames_pass_both_ways(port, host, kernel, provider):
    port.start(mtu=9000)
    packet = Flow().packet(noise(9000 - 28))
    port.send(host.outbound(packet))
    assert host.receive() == host.outbound(packet)
    host.send(host.inbound(packet))
    assert [received.frame for received in port.receive(1)] == [host.inbound(packet)]


@pytest.mark.long
def test_a_frame_of_several_segments_is_sent_whole(port, host, kernel, provider):
    port.start()
    for segments in [2, 3, 7, 14, 15] * 16:
        frame = host.outbound(Flow(segments).packet(noise(1400)))
        port.send(frame, segments=segments)
        assert host.receive() == frame


@pytest.mark.long
def test_a_new_rss_key_on_a_stopped_port_moves_the_flows(port, host, kernel, provider):
    assert any(flow.queue(KEYS[0], 4) != flow.queue(KEYS[1], 4) for flow in FLOWS)
    port.start(queues=4, key=KEYS[0])
    check_steering(port, host, KEYS[0], 4)
    port.ask("stop")
    port.ask("key", KEYS[1])
    port.ask("start")
    check_steering(port, host, KEYS[1], 4)


@pytest.mark.long
@pytest.mark.guest(provider="stock", allow=("bad-command",))
def test_stock_asks_for_a_ring_that_is_no_power_of_two_and_the_model_refuses(port, kernel):
    with pytest.raises(OSError, match="Protocol error"):
        port.start(descriptors=192)


@pytest.mark.long
def test_descriptor_counts_need_not_be_powers_of_two(port, host, kernel):
    for descriptors in (192, 320):
        port.start(descriptors=descriptors)
        check_reflection(port, host, 10 * descriptors, window=64)
        port.ask("stop")


@pytest.mark.long
@pytest.mark.guest(ports=2)
def test_the_second_port_of_an_adapter_is_chosen_by_its_address(guest, kernel, provider):
    host = Host(guest, port=2)
    port = Port(guest, device_options=",mac=" + host.peer_mac.hex(":"))
    port.start(queues=2)
    check_reflection(port, host, 200, window=32)
    port.close()
