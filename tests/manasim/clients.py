# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Starts manasim in a directory of its own, and plays each kind of its clients."""

import json
import mmap
import os
import socket
import struct
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

from bare_driver import PAGE, PAGES, BareDriver

MANASIM = os.environ["MANASIM"]
DEADLINE = 60
HEADER = struct.Struct("<HHIII")
VERSION, DMA_MAP, DMA_UNMAP, DEVICE_INFO, REGION_INFO = 1, 2, 3, 4, 5
IRQ_INFO, SET_IRQS, REGION_READ, REGION_WRITE, RESET, WRITE_MULTIPLE = 7, 8, 9, 10, 13, 15
BAR0, CONFIG, MSIX = 0, 7, 2
NO_REPLY, ERROR = 0x10, 0x20
RAM_ADDRESS = 1 << 32
MAX_SEED_BYTES = 4096


def message(command, body=b"", flags=0):
    return HEADER.pack(0x1234, command, HEADER.size + len(body), flags, 0) + body


def access(offset, region, size):
    return struct.pack("<QII", offset, region, size)


def mapping(address, size, offset=0, flags=3):
    return struct.pack("<IIQQQ", 32, flags, offset, address, size)


def unmapping(address, size, flags=0):
    return struct.pack("<IIQQ", 24, flags, address, size)


def irq_set(start, count, flags=0x24, kind=MSIX):
    return struct.pack("<5I", 20, flags, kind, start, count)


class Client:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(DEADLINE)
        self.socket.connect(str(path))
        self.input = self.socket.makefile("rb")

    def close(self):
        self.input.close()
        self.socket.close()


class Control(Client):
    def ask(self, line):
        self.socket.sendall(line.encode() + b"\n")
        return json.loads(self.input.readline())


class Nic(Client):
    def send(self, frame):
        self.socket.sendall(struct.pack(">I", len(frame)) + frame)

    def receive(self):
        return self.input.read(*struct.unpack(">I", self.input.read(4)))


class Qemu(Client):
    """With MANA_SEEDS set, it leaves all that it sent in that folder, for vfio_user_fuzzer."""

    transcript = b""

    def send(self, data, fds=()):
        if len(self.transcript) + len(data) < MAX_SEED_BYTES:
            self.transcript += struct.pack("<HB", len(data), len(fds)) + data
        sent = socket.send_fds(self.socket, [data], fds)
        if sent < len(data):
            self.socket.sendall(data[sent:])

    def close(self):
        if "MANA_SEEDS" in os.environ:
            name = f"{zlib.crc32(self.transcript):08x}"
            Path(os.environ["MANA_SEEDS"], name).write_bytes(self.transcript)
        super().close()

    def reply(self, command):
        identifier, echoed, size, flags, error = HEADER.unpack(self.input.read(HEADER.size))
        assert (identifier, echoed, flags) == (0x1234, command, 1 | ERROR if error else 1)
        body = self.input.read(size - HEADER.size)
        if error:
            raise OSError(error, os.strerror(error))
        return body

    def call(self, command, body=b"", fds=()):
        self.send(message(command, body), fds)
        return self.reply(command)

    def negotiate(self):
        return self.call(VERSION, bytes(4) + b'{"capabilities":{}}\0')

    def read(self, offset, size, region=BAR0):
        return int.from_bytes(self.call(REGION_READ, access(offset, region, size))[16:], "little")

    def write(self, offset, size, value, region=BAR0):
        body = access(offset, region, size) + value.to_bytes(size, "little")
        self.send(message(REGION_WRITE, body, NO_REPLY))

    def driver(self, flags=3):
        """Like RAM above 4 GiB, its memory lies at an offset in the file."""
        with tempfile.TemporaryFile() as file:
            file.truncate(mmap.PAGESIZE + PAGES * PAGE)
            self.call(DMA_MAP, mapping(RAM_ADDRESS, PAGES * PAGE, mmap.PAGESIZE, flags),
                      [file.fileno()])
            memory = mmap.mmap(file.fileno(), PAGES * PAGE, offset=mmap.PAGESIZE)
        return BareDriver(self, memory, [RAM_ADDRESS + PAGE * i for i in range(PAGES)])


class ManasimCase(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)

    def run_manasim(self, *arguments):
        return subprocess.run([MANASIM, *arguments], cwd=self.directory, text=True,
                              capture_output=True, timeout=DEADLINE)

    def start(self, *arguments):
        """With the adapter "a" and the control socket "control"."""
        with open(self.directory / "log", "w") as log:
            self.process = subprocess.Popen(
                [MANASIM, "--adapter", "a", "--control", "control", *arguments],
                cwd=self.directory, stdout=subprocess.PIPE, stderr=log)
        self.addCleanup(self.process.communicate)
        self.addCleanup(self.process.kill)
        self.assertEqual(self.process.stdout.readline(), b"ready\n")
        self.control = self.connect(Control, "control")

    def connect(self, kind, name):
        client = kind(self.directory / name)
        self.addCleanup(client.close)
        return client

    def qemu(self, name="a"):
        qemu = self.connect(Qemu, name)
        qemu.negotiate()
        return qemu

    def expect_exit(self, status, *words):
        self.process.wait(DEADLINE)
        log = (self.directory / "log").read_text()
        self.assertEqual(self.process.returncode, status, log)
        for word in words:
            self.assertIn(word, log)

    def stop(self, status=0, *words):
        self.process.terminate()
        self.expect_exit(status, *words)
