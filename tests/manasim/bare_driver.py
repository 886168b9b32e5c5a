# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The least driver that can open MANA's hardware channel, and then misbehave on purpose."""

import struct
import time

PAGE = 4096
PAGES = 6
EQ, CQ, RQ, SQ, REQUEST, RESPONSE = range(PAGES)
DOORBELL_BASE_REGISTER, MAILBOX_REGISTER = 0x08, 0x18
SQ_DOORBELL, RQ_DOORBELL = 0x000, 0x400
ESTABLISH, DESTROY, ANSWERED = 1, 2, 0x80
CREATE_PD = 0x1D


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.002)


class BareDriver:
    """`bar` has read(offset, size) and write(offset, size, value). `memory` holds PAGES pages."""

    def __init__(self, bar, memory, page_addresses):
        self.bar, self.memory, self.addresses = bar, memory, page_addresses
        self.mailbox = bar.read(MAILBOX_REGISTER, 8)
        self.doorbells = bar.read(DOORBELL_BASE_REGISTER, 8)

    def _ask_mailbox(self, kind):
        self.bar.write(self.mailbox + 28, 4, kind)
        wait_until(lambda: self.bar.read(self.mailbox + 28, 4) == kind | ANSWERED, "it answers")

    def open_channel(self, vector=0):
        frames = b"".join((a // PAGE).to_bytes(6, "little") for a in self.addresses[:4])
        for index, word in enumerate(struct.unpack("<7I", frames + struct.pack("<HH", 0, vector))):
            self.bar.write(self.mailbox + 4 * index, 4, word)
        self._ask_mailbox(ESTABLISH)
        events = list(struct.iter_unpack("<I8xB3x", self.memory[:PAGE]))
        self.doorbells += PAGE * next(data >> 16 for data, kind in events if kind == 129)
        told = {data >> 24: data & 0xFFFFFF for data, kind in events if kind == 130}
        self.cq, self.rq, self.sq, self.key = told[1], told[2], told[3], told[9]
        self.cq_ids = told[7]

    def close_channel(self):
        self._ask_mailbox(DESTROY)

    def ring(self, doorbell, queue, position):
        self.bar.write(self.doorbells + doorbell, 8, position << 32 | queue)

    def create_pd(self):
        """The channel's first and only command."""
        struct.pack_into("<4xIHHI4xIHHI", self.memory, REQUEST * PAGE,
                         CREATE_PD, 1, 0, 48, CREATE_PD, 1, 0, 48)
        struct.pack_into("<4xI8xQII", self.memory, RQ * PAGE,
                         1 | 2 << 8, self.addresses[RESPONSE], self.key, PAGE)
        struct.pack_into("<4xI16xIIQII", self.memory, SQ * PAGE,
                         1 | 6 << 8, self.cq, self.sq, self.addresses[REQUEST], self.key, 48)
        self.ring(RQ_DOORBELL, self.rq, 32)
        self.ring(SQ_DOORBELL, self.sq, 64)
        wait_until(lambda: self.memory[CQ * PAGE + 127], "the response completes")
        status, handle = struct.unpack_from("<24xI4xQ", self.memory, RESPONSE * PAGE)
        assert status == 0 and handle

    def overfill_receive_queue(self):
        self.ring(RQ_DOORBELL, self.rq, 2 * PAGE)
