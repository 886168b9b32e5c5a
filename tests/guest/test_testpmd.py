# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Debian's dpdk-testpmd, unmodified, forwarding frames that the host sends it."""

import random
import re
from collections import Counter

import pytest
from dpdk import Testpmd
from frames import HOST_MAC, Flow, Host, macs_swapped, read_pcap, toeplitz

QUEUES = 4
DESCRIPTORS = 256
KEY = random.Random(1).randbytes(40)
FLOWS = [Flow(number) for number in range(64)]


def test_the_predictor_agrees_with_microsofts_published_hash():
    key = bytes.fromhex(
        "6d5a56da255b0ec24167253d43a38fb0d0ca2bcbae7b30b477cb2da38030f20c6a42b73bbeac01fa")
    assert toeplitz(key, bytes.fromhex("420995bb a18e6450 0aea 06e6")) == 0x51CCC178


def queues_by_frame_length(testpmd, host, frames):
    testpmd.ask("set verbose 1")
    testpmd.ask("start")
    host.exchange(frames, window=len(frames))
    log = testpmd.ask("stop")
    testpmd.ask("set verbose 0")
    rows = re.findall(r"length=(\d+) .* Receive queue=0x(\w+)", log)
    return {int(length): int(queue, 16) for length, queue in rows}


def test_ten_thousand_packets_are_forwarded_intact_on_their_predicted_queues(
    guest, kernel, provider
):
    guest.take_netdev_down(0)
    host = Host(guest)
    testpmd = Testpmd(
        guest, 0, "--forward-mode=macswap", f"--rxq={QUEUES}", f"--txq={QUEUES}",
        f"--rxd={DESCRIPTORS}", f"--txd={DESCRIPTORS}")
    testpmd.ask("port stop 0")
    testpmd.ask(f"port config 0 rss-hash-key ipv4-udp {KEY.hex()}")
    testpmd.ask("port start 0")
    queue_of = {flow: flow.queue(KEY, QUEUES) for flow in FLOWS}
    assert len(set(queue_of.values())) == QUEUES

    # testpmd's log tells flows apart only by their length.
    probes = {flow: host.inbound(flow.packet(bytes(100 + flow.number))) for flow in FLOWS}
    assert queues_by_frame_length(testpmd, host, list(probes.values())) == {
        len(frame): queue_of[flow] for flow, frame in probes.items()
    }

    dice = random.Random(2)
    flows = dice.choices(FLOWS, k=10000)
    frames = [host.inbound(flow.packet(dice.randbytes(dice.randint(18, 1472)))) for flow in flows]
    testpmd.ask("start")
    with guest.capture() as pcap:
        answers = host.exchange(frames, window=DESCRIPTORS // 2)
    counts = re.findall(r"RX Port= 0/Queue= (\d).*\s+RX-packets: (\d+)", testpmd.ask("stop"))
    testpmd.quit()

    assert {int(queue): int(n) for queue, n in counts} == Counter(map(queue_of.get, flows))
    assert sorted(map(macs_swapped, answers)) == sorted(frames)
    captured = read_pcap(pcap)
    assert [frame for frame in captured if frame[6:12] == HOST_MAC] == frames
    assert [frame for frame in captured if frame[:6] == HOST_MAC] == answers


@pytest.mark.long
def test_with_two_idle_adapters_the_one_asked_for_is_the_one_used(guest, kernel, provider):
    guest.take_netdev_down(0)
    guest.take_netdev_down(1)
    host = Host(guest, adapter=1)
    before = guest.counters()["adapters"]
    testpmd = Testpmd(guest, 1, "--forward-mode=macswap", "--rxd=64", "--txd=64")
    assert re.findall(r"Port \d: ((?:\w\w:){5}\w\w)", testpmd.greeting) == ["02:4D:41:4E:01:01"]
    testpmd.ask("start")
    frames = [host.inbound(flow.packet(bytes(64))) for flow in FLOWS]
    assert host.exchange(frames, window=32) == list(map(macs_swapped, frames))
    testpmd.quit()
    after = guest.counters()["adapters"]
    assert [a["wire_tx_frames"] - b["wire_tx_frames"] for a, b in zip(after, before)] == [0, 64]
