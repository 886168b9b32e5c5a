# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The demo's sender: given NETDEV MAC REPORT, it sends UDP flows, and checks what returns.

Its output is testpmd's input, so testpmd stops when this ends, and this gives up if testpmd does.
"""

import select
import socket
import struct
import sys

from .packets import ETHERTYPE_IPV4, UDP, ip_packet

FRAMES, BURST = 2048, 32


def packet(number: int) -> bytes:
    """Each has a source port of its own, so that RSS spreads them."""
    payload = f"frame {number}".encode().ljust(32)
    addresses = socket.inet_aton("192.0.2.2") + socket.inet_aton("192.0.2.1")
    return ip_packet(addresses, UDP, struct.pack("!HH", 1024 + number, 9), payload)


def exchange(link: socket.socket, address: tuple[object, ...], packets: set[bytes]) -> bool:
    for each in packets:
        link.sendto(each, address)
    try:
        while packets:
            packets.discard(link.recv(2048))
    except TimeoutError:
        return False
    return True


def main(netdev: str, mac: str, report: str) -> None:
    link = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
    link.bind((netdev, ETHERTYPE_IPV4))
    address = (netdev, ETHERTYPE_IPV4, 0, 0, bytes.fromhex(mac.replace(":", "")))
    testpmd_ended = select.poll()
    testpmd_ended.register(sys.stdout, select.POLLERR)
    link.settimeout(0.5)
    while not exchange(link, address, {packet(FRAMES)}):
        if testpmd_ended.poll(0):
            sys.exit("testpmd ended before it forwarded a frame")
    link.settimeout(60)
    for first in range(0, FRAMES, BURST):
        if not exchange(link, address, {packet(first + n) for n in range(BURST)}):
            sys.exit(f"frames were lost after the first {first}")
    with open(report, "w") as file:
        print(f"{FRAMES} frames were sent from {netdev}, and each came back unchanged.", file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
