# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What examples/raw_rss.c must print."""

import struct

KEY = int.from_bytes(b"any forty bytes make a key for Toeplitz\0", "big")
KEY_BITS = 320


def toeplitz(data):
    value, bits, result = int.from_bytes(data, "big"), 8 * len(data), 0
    for index in range(bits):
        if value >> (bits - 1 - index) & 1:
            result ^= KEY >> (KEY_BITS - 32 - index) & 0xFFFFFFFF
    return result


def check_raw_rss(output):
    queues = {port: toeplitz(struct.pack(">IIHH", 0xC0000201, 0xC0000202, port, 5000)) % 4
              for port in range(5000, 5016)}
    assert len(set(queues.values())) == 4
    wanted = [f"port {port}: queue {queue}, checksums good" for port, queue in queues.items()]
    assert sorted(output.splitlines()) == wanted, output
