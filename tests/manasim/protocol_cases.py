# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""vfio-user, as manasim serves it."""

import errno
import json
import os
import select
import struct
import unittest

from bare_driver import ESTABLISH, PAGE, PAGES, RQ_DOORBELL, wait_until
from clients import (
    BAR0, CONFIG, DEADLINE, DEVICE_INFO, DMA_MAP, DMA_UNMAP, HEADER, IRQ_INFO, MSIX, NO_REPLY,
    RAM_ADDRESS, REGION_INFO, REGION_READ, REGION_WRITE, RESET, SET_IRQS, VERSION, WRITE_MULTIPLE,
    ManasimCase, Qemu, access, irq_set, mapping, message, unmapping,
)

IDENTITY = 0x00BA1414


class ProtocolCase(ManasimCase):
    def setUp(self):
        super().setUp()
        self.start()

    def descriptor(self, fd):
        self.addCleanup(os.close, fd)
        return fd

    def expect_refusal(self, qemu, code, command, body, fds=()):
        with self.assertRaises(OSError, msg=(command, body)) as caught:
            qemu.call(command, body, fds)
        self.assertEqual(caught.exception.errno, code, (command, body))


class Handshake(ProtocolCase):
    def test_batched_writes_are_offered(self):
        reply = self.connect(Qemu, "a").negotiate()
        self.assertEqual((reply[:4], reply[-1]), (bytes(4), 0))
        self.assertIs(json.loads(reply[4:-1])["capabilities"]["write_multiple"], True)

    def test_a_valid_version_must_come_first_and_once(self):
        qemu = self.connect(Qemu, "a")
        self.expect_refusal(qemu, errno.EPROTO, RESET, b"")
        self.expect_refusal(qemu, errno.ENOTSUP, VERSION, b"\1\0\0\0")
        for text in (b"{}", b"{\0", b"[]\0", b"[" * 1000 + b"\0"):
            self.expect_refusal(qemu, errno.EINVAL, VERSION, bytes(4) + text)
        qemu.negotiate()
        self.expect_refusal(qemu, errno.EPROTO, VERSION, bytes(4))
        self.stop()

    def test_a_second_client_is_turned_away(self):
        first = self.qemu()
        self.assertEqual(self.connect(Qemu, "a").input.read(), b"")
        self.assertEqual(first.read(0, 4, CONFIG), IDENTITY)


class Device(ProtocolCase):
    def test_it_is_a_mana_with_one_bar_and_msix(self):
        qemu = self.qemu()
        self.assertEqual(qemu.call(DEVICE_INFO, bytes(16)), struct.pack("<4I", 16, 3, 9, 5))
        sizes = [struct.unpack("<16xQ8x", qemu.call(REGION_INFO, struct.pack("<8xI20x", i)))[0]
                 for i in range(9)]
        self.assertEqual(sizes, [4 << 20, 0, 0, 0, 0, 0, 0, 256, 0])
        self.assertEqual(qemu.call(IRQ_INFO, struct.pack("<8xI4x", MSIX)),
                         struct.pack("<4I", 16, 1, MSIX, 16))
        self.assertEqual(qemu.read(qemu.read(0x34, 1, CONFIG), 4, CONFIG), 15 << 16 | 0x11)

    def test_only_writable_configuration_bits_change_and_a_reset_clears_them(self):
        qemu = self.qemu()
        qemu.write(0, 256, 256**256 - 1, CONFIG)
        self.assertEqual(qemu.read(0, 6, CONFIG), 0x0406 << 32 | IDENTITY)
        self.assertEqual(qemu.read(0x10, 8, CONFIG), 2**64 - (4 << 20) | 0xC)
        qemu.call(RESET)
        self.assertEqual(qemu.read(0, 6, CONFIG), IDENTITY)

    def test_a_reset_drops_objects_without_a_report(self):
        qemu = self.qemu()
        driver = qemu.driver()
        driver.open_channel()
        driver.create_pd()
        qemu.call(RESET)
        self.assertEqual(self.control.ask("objects"), {"adapters": [[]]})
        self.stop()

    def test_descriptors_go_with_their_own_message_in_a_burst(self):
        qemu = self.qemu()
        driver = qemu.driver()
        vectors = [self.descriptor(os.eventfd(0)) for _ in range(3)]
        posted = message(REGION_WRITE, access(4, CONFIG, 1) + b"\6", NO_REPLY)
        qemu.send(posted * 2000)
        qemu.send(message(SET_IRQS, irq_set(4, 3)), vectors)
        qemu.send(posted * 10)
        qemu.reply(SET_IRQS)
        driver.open_channel(vector=5)
        self.assertEqual(select.select(vectors, [], [], DEADLINE)[0], [vectors[1]])

    def test_a_cleared_vector_stays_silent(self):
        qemu = self.qemu()
        driver = qemu.driver()
        vector = self.descriptor(os.eventfd(0))
        for clearing in (irq_set(0, 1), irq_set(0, 0, flags=0x21)):
            qemu.call(SET_IRQS, irq_set(0, 1), [vector])
            qemu.call(SET_IRQS, clearing)
            driver.open_channel()
            driver.close_channel()
            self.assertEqual(select.select([vector], [], [], 0)[0], [])

    def test_a_batch_is_applied_in_order_and_survives_a_bad_write(self):
        qemu = self.qemu()
        writes = ((4, 2), (256, 1), (4, 4))
        batch = b"".join(access(at, CONFIG, 1) + struct.pack("<Q", value) for at, value in writes)
        self.expect_refusal(qemu, errno.EINVAL, WRITE_MULTIPLE, struct.pack("<Q", 3) + batch)
        self.assertEqual(qemu.read(4, 1, CONFIG), 4)

    def expect_dma_fault(self, qemu, driver, *words):
        qemu.write(driver.mailbox, 4, RAM_ADDRESS // PAGE)
        qemu.write(driver.mailbox + 28, 4, ESTABLISH)
        wait_until(lambda: self.control.ask("reports")["reports"], "the referee reports")
        self.stop(3, "dma-fault", *words)

    def test_read_only_memory_is_not_written(self):
        qemu = self.qemu()
        self.expect_dma_fault(qemu, qemu.driver(flags=1))

    def test_memory_that_qemu_does_not_share_is_explained(self):
        qemu = self.qemu()
        driver = qemu.driver()
        qemu.call(DMA_UNMAP, unmapping(RAM_ADDRESS, PAGES * PAGE))
        qemu.call(DMA_MAP, mapping(RAM_ADDRESS, PAGES * PAGE))
        self.expect_dma_fault(qemu, driver, "share=on")
        self.assertFalse(any(driver.memory[:]))

    def test_a_doorbell_of_eight_bytes_arrives_whole(self):
        qemu = self.qemu()
        driver = qemu.driver()
        driver.open_channel()
        driver.ring(RQ_DOORBELL, driver.rq, PAGE + 32)
        qemu.read(0, 4, CONFIG)
        self.stop(3, "ring-overfilled")


class BadInput(ProtocolCase):
    def test_each_bad_request_is_refused_and_the_session_goes_on(self):
        qemu = self.qemu()
        page = self.descriptor(os.memfd_create("page"))
        os.ftruncate(page, PAGE)
        qemu.call(DMA_MAP, mapping(8 * PAGE, 2 * PAGE))
        open_before = len(os.listdir(f"/proc/{self.process.pid}/fd"))
        for command in (DMA_MAP, DMA_UNMAP, DEVICE_INFO, REGION_INFO, IRQ_INFO, SET_IRQS,
                        REGION_READ, REGION_WRITE, WRITE_MULTIPLE):
            self.expect_refusal(qemu, errno.EINVAL, command, bytes(7), [page])
        for refusal in (
            (errno.ENOTSUP, 6, b""),
            (errno.ENOTSUP, 0xFFFF, b""),
            (errno.EINVAL, DMA_MAP, mapping(0, 0)),
            (errno.EINVAL, DMA_MAP, mapping(2**64 - PAGE, 2 * PAGE)),
            (errno.EINVAL, DMA_MAP, mapping(0, 2 * PAGE), [page]),
            (errno.EINVAL, DMA_MAP, mapping(0, PAGE, offset=2**64 - PAGE), [page]),
            (errno.EINVAL, DMA_MAP, mapping(0, PAGE), [page] * 40),
            (errno.EEXIST, DMA_MAP, mapping(7 * PAGE, 2 * PAGE)),
            (errno.EEXIST, DMA_MAP, mapping(9 * PAGE, PAGE)),
            (errno.EINVAL, DMA_UNMAP, unmapping(8 * PAGE, PAGE)),
            (errno.ENOTSUP, DMA_UNMAP, unmapping(8 * PAGE, 2 * PAGE, flags=1)),
            (errno.EINVAL, REGION_INFO, struct.pack("<8xI20x", 9)),
            (errno.EINVAL, IRQ_INFO, struct.pack("<8xI4x", 5)),
            (errno.EINVAL, SET_IRQS, irq_set(16, 1)),
            (errno.EINVAL, SET_IRQS, irq_set(2, 2**32 - 1)),
            (errno.EINVAL, SET_IRQS, irq_set(0, 2), [page]),
            (errno.ENOTSUP, SET_IRQS, irq_set(0, 1, flags=0x09)),
            (errno.EINVAL, REGION_READ, access(253, CONFIG, 4)),
            (errno.EINVAL, REGION_READ, access(2**64 - 4, BAR0, 8)),
            (errno.EINVAL, REGION_READ, access(0, BAR0, 16)),
            (errno.EINVAL, REGION_READ, access(0, 1, 4)),
            (errno.EINVAL, REGION_WRITE, access(0, BAR0, 8) + bytes(4)),
            (errno.EINVAL, WRITE_MULTIPLE, struct.pack("<Q", 2**61) + bytes(24)),
        ):
            self.expect_refusal(qemu, *refusal)
        self.assertEqual(qemu.read(0, 4, CONFIG), IDENTITY)
        self.assertEqual(len(os.listdir(f"/proc/{self.process.pid}/fd")), open_before)
        self.stop()

    def test_the_table_of_mappings_is_bounded_and_can_be_emptied(self):
        qemu = self.qemu()
        for page in range(256):
            qemu.call(DMA_MAP, mapping(page * PAGE, PAGE))
        self.expect_refusal(qemu, errno.ENOSPC, DMA_MAP, mapping(RAM_ADDRESS, PAGE))
        qemu.call(DMA_UNMAP, unmapping(0, 0, flags=2))
        qemu.call(DMA_MAP, mapping(0, RAM_ADDRESS))

    def test_a_message_may_arrive_a_byte_at_a_time(self):
        qemu = self.qemu()
        for byte in message(REGION_READ, access(0, CONFIG, 2)):
            qemu.send(bytes([byte]))
            self.control.ask("reports")
        self.assertEqual(qemu.reply(REGION_READ)[16:], b"\x14\x14")

    def test_a_client_that_is_slow_to_read_stalls_nobody_and_loses_nothing(self):
        qemu = self.qemu()
        qemu.send(message(REGION_READ, access(0, CONFIG, 256)) * 10000)
        self.assertEqual(self.control.ask("reports"), {"reports": []})
        self.assertEqual(len({qemu.reply(REGION_READ) for _ in range(10000)}), 1)

    def test_a_header_that_is_not_vfio_user_fails_the_run(self):
        for size, flags in ((15, 0), (2**32 - 1, 0), (16, 1)):
            qemu = self.connect(Qemu, "a")
            qemu.send(HEADER.pack(0, VERSION, size, flags, 0))
            self.assertEqual(qemu.input.read(), b"")
        self.stop(1, "no vfio-user command")


if __name__ == "__main__":
    unittest.main()
