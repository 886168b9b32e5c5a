# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Drives DPDK programs in the guest: Debian's dpdk-testpmd, and programs/dpdk_port.c."""

import re
from collections import namedtuple

Packet = namedtuple("Packet", "queue ip_checksum l4_checksum vlan frame")

WITHOUT_HUGEPAGES = ("--no-huge", "-m", 96, "--no-shconf")


def _start(guest, program, device, adapter, *arguments):
    return guest.start([*program, "--no-telemetry", "-a", device, *arguments], peer=adapter == 1)


class Testpmd:
    __test__ = False

    def __init__(self, guest, adapter, *options):
        self._guest = guest
        self._command = _start(
            guest, ["stdbuf", "-oL", "dpdk-testpmd"], guest.PCI_ADDRESSES[adapter], adapter,
            "-l", "0-1", *WITHOUT_HUGEPAGES, "--", "-i", "--total-num-mbufs=4096", *options)
        self.greeting = self._answer()

    def _answer(self):
        return self._command.expect(r"(?s)(.*?)testpmd> ")[1]

    def ask(self, line):
        self._command.write(f"{line}\n")
        return self._answer()

    def quit(self):
        self._command.write("quit\n")
        assert self._command.wait().provider == self._guest.provider


class Port:
    """A process that holds one port."""

    def __init__(self, guest, *eal_options, adapter=0, device_options=""):
        self._guest = guest
        self._command = _start(
            guest, [guest.compile("dpdk_port.c")], guest.PCI_ADDRESSES[adapter] + device_options,
            adapter, *(eal_options or ("-l", 0, *WITHOUT_HUGEPAGES)))
        self.answer()

    def answer(self):
        lines, verdict = self._command.expect(r"(?ms)(.*?)^(ok|error: .*?)\n").groups()
        if verdict != "ok":
            raise OSError(verdict)
        return lines

    def tell(self, *words):
        text = (word.hex() if isinstance(word, bytes) else str(word) for word in words)
        self._command.write(" ".join(text) + "\n")

    def ask(self, *words):
        self.tell(*words)
        return self.answer()

    def start(self, queues=1, descriptors=64, mtu=1500, interrupts=False, key=None):
        self.ask("configure", queues, descriptors, mtu, int(interrupts))
        if key:
            self.ask("key", key)
        self.ask("start")

    def send(self, frame, queue=0, segments=1, offload_checksums=False, vlan=0):
        self.ask("send", queue, segments, int(offload_checksums), vlan, frame)

    def receive(self, count):
        rows = re.findall(r"(?m)^packet (\d+) (\w+) (\w+) (\d+) (\w+)$", self.ask("receive", count))
        return [Packet(int(q), ip, l4, int(vlan), bytes.fromhex(f)) for q, ip, l4, vlan, f in rows]

    def close(self):
        self._command.close_stdin()
        assert self._command.wait().provider == self._guest.provider

    def kill(self):
        self._command.kill()
        assert self._command.wait(check=False).provider == self._guest.provider
