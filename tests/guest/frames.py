# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Ethernet frames made and checked on the host, which takes part through a port of the switch."""

import ipaddress
import struct
import subprocess
from dataclasses import dataclass

from manalab.guest.packets import ETHERTYPE_IPV4, ETHERTYPE_IPV6, UDP, ip_packet

HOST_MAC = bytes.fromhex("02000000fffe")


def adapter_mac(adapter, port=1):
    return b"\x02MAN" + bytes([adapter, port])


def toeplitz(key, data):
    key_bits, data_bits = int.from_bytes(key, "big"), int.from_bytes(data, "big")
    result = 0
    for position in range(8 * len(data)):
        if data_bits >> (8 * len(data) - 1 - position) & 1:
            result ^= key_bits >> (8 * len(key) - 32 - position)
    return result & 0xFFFFFFFF


@dataclass(frozen=True)
class Flow:
    """Each number gives other addresses and ports."""

    number: int = 0
    protocol: int = UDP
    version: int = 4

    @property
    def addresses(self):
        network = ipaddress.ip_address("198.51.100.0" if self.version == 4 else "2001:db8::")
        return (network + 1 + self.number % 7).packed + (network + 100 + self.number % 5).packed

    @property
    def ports(self):
        return struct.pack(">HH", 20000 + 37 * self.number, 9000 + self.number)

    def queue(self, key, queues):
        return toeplitz(key, self.addresses + self.ports) % queues

    def packet(self, payload, **checksums):
        """From the EtherType on."""
        ethertype = struct.pack(">H", ETHERTYPE_IPV4 if self.version == 4 else ETHERTYPE_IPV6)
        packet = ip_packet(self.addresses, self.protocol, self.ports, payload, **checksums)
        return ethertype + packet


def vlan_tag(value):
    return struct.pack(">HH", 0x8100, value)


def macs_swapped(frame):
    return frame[6:12] + frame[:6] + frame[12:]


def read_pcap(path):
    with open(path, "rb") as file:
        file.seek(24)
        return [file.read(*struct.unpack("8xI4x", h)) for h in iter(lambda: file.read(16), b"")]


def decode(pcap, display_filter, *fields):
    """The distinct values of these fields, in the frames that pass the filter."""
    command = ["tshark", "-n", "-r", pcap, "-Y", display_filter, "-T", "fields"]
    # These guess that a payload is of their protocol, and then find test patterns malformed.
    command += ["--disable-protocol=rpcordma", "--disable-heuristic=eth_over_ib"]
    command += ["--disable-protocol=infiniband.eoib"]
    command += [f"-e{field}" for field in fields]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=180)
    return {tuple(line.split("\t")) for line in output.stdout.splitlines()}


class Host:
    """Exchanges frames with one port of an adapter."""

    def __init__(self, guest, adapter=0, port=1):
        self.peer_mac = adapter_mac(adapter, port)
        self._socket = guest.spare_port()

    def inbound(self, packet):
        return self.peer_mac + HOST_MAC + packet

    def outbound(self, packet):
        return HOST_MAC + self.peer_mac + packet

    def send(self, *frames):
        self._socket.sendall(b"".join(struct.pack(">I", len(frame)) + frame for frame in frames))

    def _read(self, size):
        data = b""
        while len(data) < size:
            piece = self._socket.recv(size - len(data))
            assert piece, "the model hung up"
            data += piece
        return data

    def receive(self):
        """Passes over the kernels' own broadcasts."""
        while True:
            frame = self._read(*struct.unpack(">I", self._read(4)))
            if frame.startswith(HOST_MAC):
                return frame

    def exchange(self, frames, window):
        """Takes an answer for each frame, and never has more than `window` of them unanswered."""
        answers = []
        for start in range(0, len(frames), window):
            batch = frames[start:][:window]
            self.send(*batch)
            answers += [self.receive() for _ in batch]
        return answers
