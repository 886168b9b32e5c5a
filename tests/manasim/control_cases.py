# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The control socket, the referee's verdict, and the switch as other NICs see it."""

import struct

from bare_driver import PAGE, wait_until
from clients import CONFIG, ManasimCase, Nic


def broadcast(payload):
    return b"\xff" * 6 + b"\2\0\0\0\0\1" + b"\x88\xb5" + payload


class Referee(ManasimCase):
    def open_driver(self, *arguments, adapter="a"):
        self.start(*arguments)
        self.guest = self.qemu(adapter)
        driver = self.guest.driver()
        driver.open_channel()
        return driver

    def test_a_driver_that_keeps_the_rules_passes(self):
        self.open_driver().close_channel()
        self.guest.close()
        self.expect_exit(0)

    def test_a_violation_is_reported_with_its_adapter_and_fails_the_run(self):
        self.open_driver("--adapter", "b", adapter="b").overfill_receive_queue()
        self.guest.close()
        self.expect_exit(3, "manasim: adapter 1: violation: ring-overfilled: ")

    def test_an_object_left_at_close_is_a_leak_and_fails_the_run(self):
        driver = self.open_driver()
        driver.create_pd()
        [[live]] = self.control.ask("objects")["adapters"]
        self.assertRegex(live, "^PD ")
        driver.close_channel()
        self.stop(3, "manasim: adapter 0: leak: ", live)

    def test_a_guest_that_is_killed_is_not_judged(self):
        self.open_driver().create_pd()
        self.guest.close()
        self.expect_exit(0)

    def test_an_allowed_rule_is_printed_and_fails_nothing(self):
        self.open_driver("--allow", "ring-overfilled").overfill_receive_queue()
        self.guest.close()
        self.expect_exit(0, "adapter 0: allowed: ring-overfilled: ")

    def test_allowing_one_rule_excuses_no_other(self):
        self.open_driver("--allow", "memory-key").overfill_receive_queue()
        self.guest.close()
        self.expect_exit(3)

    def test_reports_are_bounded_and_once_taken_fail_nothing(self):
        driver = self.open_driver()
        for _ in range(1005):
            driver.overfill_receive_queue()
        self.guest.read(0, 4, CONFIG)
        reports = self.control.ask("reports")
        self.assertEqual(reports["reports"][1000:], ["and 5 more"])
        self.assertEqual(self.control.ask("take-reports"), reports)
        self.assertEqual(self.control.ask("reports"), {"reports": []})
        self.stop(0)


class Commands(ManasimCase):
    def test_a_link_change_reaches_the_driver(self):
        self.start()
        driver = self.qemu().driver()
        driver.open_channel()

        def link_events():
            events = struct.iter_unpack("<I8xB3x", driver.memory[:PAGE])
            return [data >> 24 for data, kind in events if kind == 133]

        self.assertEqual(self.control.ask("link 0 down"), {})
        wait_until(lambda: link_events() == [3], "the link goes down")
        self.assertEqual(self.control.ask("link 0 up"), {})
        wait_until(lambda: link_events() == [3, 2], "the link comes back")

    def test_a_bad_line_is_explained_and_the_session_goes_on(self):
        self.start()
        for line, words in (
            ("", "expected link"), ("dance", "expected link"), ("link 0", "up or down"),
            ("counters a b c d e", "expected link"), ("link 1 up", "no such adapter"),
            ("link -0 up", "no such adapter"), ("link 0 sideways", "up or down"),
            ("impair loss", "NAME=VALUE"), ("impair loss=200", "0 to 100"),
            ("impair fog=1", "no such impairment"), ("x" * 5000, "too long"),
            ("capture", "expected link"), ("capture missing/wire.pcap", "No such file"),
        ):
            self.assertIn(words, self.control.ask(line)["error"], line)
        self.assertEqual(self.control.ask("reports\r"), {"reports": []})
        self.stop()


class Switch(ManasimCase):
    def start_with_nics(self, *arguments):
        """The NICs are switch ports 1 and 2."""
        self.start("--nic", "left", "--nic", "right", *arguments)
        self.left, self.right = self.connect(Nic, "left"), self.connect(Nic, "right")
        self.control.ask("reports")

    def wait_for(self, counter, value):
        wait_until(lambda: self.control.ask("counters")["switch"][counter] == value, counter)

    def test_frames_cross_the_switch_and_are_captured(self):
        self.start_with_nics("--pcap", "wire.pcap")
        frames = [broadcast(bytes([size % 251]) * size) for size in (0, 46, 1500, 65521)]
        for frame in frames:
            self.left.send(frame)
        self.assertEqual([self.right.receive() for _ in frames], frames)
        self.assertEqual(self.control.ask("counters")["switch"]["sent"], len(frames))
        with open(self.directory / "wire.pcap", "rb") as capture:
            self.assertEqual(struct.unpack("I16xI", capture.read(24)), (0xA1B2C3D4, 1))
            for frame in frames:
                self.assertEqual(capture.read(*struct.unpack("8xI4x", capture.read(16))), frame)
            self.assertEqual(capture.read(), b"")
        self.stop()

    def test_a_capture_holds_only_the_frames_between_its_start_and_its_end(self):
        self.start_with_nics()
        for command in ("capture off", "capture a b.pcap", "capture off"):
            self.assertEqual(self.control.ask(command), {})
            self.left.send(broadcast(command.encode()))
            self.right.receive()
        self.stop()
        captured = (self.directory / "a b.pcap").read_bytes()
        self.assertEqual(captured[24 + 16:], broadcast(b"capture a b.pcap"))

    def test_an_impairment_holds_from_the_start_until_it_is_lifted(self):
        self.start_with_nics("--partition", "2", "--delay", "2000")
        self.left.send(broadcast(b"cut off"))
        self.wait_for("partitioned", 1)
        self.control.ask("impair partition=none")
        self.left.send(broadcast(b"healed"))
        self.assertEqual(self.right.receive(), broadcast(b"healed"))

    def test_a_nic_that_sends_too_long_a_frame_is_dropped_and_may_return(self):
        self.start_with_nics()
        self.left.socket.sendall(struct.pack(">I", 65536))
        self.assertEqual(self.left.input.read(), b"")
        self.connect(Nic, "left").send(broadcast(b"back"))
        self.assertEqual(self.right.receive(), broadcast(b"back"))
        self.stop(0, "65536 bytes")

    def test_a_nic_that_never_reads_loses_frames_and_stalls_nobody(self):
        self.start_with_nics()
        for _ in range(600):
            self.left.send(broadcast(bytes(65000)))
        self.wait_for("sent", 600)
        self.assertGreater(self.control.ask("counters")["switch"]["overflowed"], 0)
        self.stop()

    def test_a_capture_that_cannot_be_written_fails_the_run(self):
        self.start("--pcap", "/dev/full")
        self.stop(1, "cannot write '/dev/full': No space left on device")
