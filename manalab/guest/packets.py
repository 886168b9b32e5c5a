# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Builds the IP packets that the demo and the guest tests send."""

import struct

TCP, UDP = 6, 17
ETHERTYPE_IPV4, ETHERTYPE_IPV6 = 0x0800, 0x86DD


def _checksum(data: bytes) -> int:
    total = int.from_bytes(data + bytes(len(data) % 2), "big")
    return 0xFFFF - (total % 0xFFFF or 0xFFFF)


def ip_packet(
    addresses: bytes,
    protocol: int,
    ports: bytes,
    payload: bytes,
    ip_checksum: int | None = None,
    l4_checksum: int | None = None,
) -> bytes:
    """Addresses and ports are the source's, then the destination's.

    The addresses' length chooses IPv4 or IPv6. A checksum is right unless it is given.
    """
    if protocol == UDP:
        before, after = ports + struct.pack(">H", 8 + len(payload)), payload
    else:
        before, after = ports + struct.pack(">IIHH", 1, 2, 0x5010, 512), bytes(2) + payload
    length = len(before) + 2 + len(after)
    if l4_checksum is None:
        pseudo_header = addresses + struct.pack(">HH", protocol, length)
        l4_checksum = _checksum(pseudo_header + before + after) or 0xFFFF
    segment = before + struct.pack(">H", l4_checksum) + after
    if len(addresses) == 32:
        return struct.pack(">IHBB", 6 << 28, length, protocol, 64) + addresses + segment
    header = struct.pack(">BxH4xBB", 0x45, 20 + length, 64, protocol)
    if ip_checksum is None:
        ip_checksum = _checksum(header + addresses)
    return header + struct.pack(">H", ip_checksum) + addresses + segment
