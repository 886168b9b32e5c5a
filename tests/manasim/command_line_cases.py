# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""manasim's options, its start and its end."""

import re
import signal
from pathlib import Path

from clients import CONFIG, ManasimCase, Qemu

MANUAL = Path(__file__).resolve().parents[2] / "sim/vfio-user/manasim.1.md"


class Options(ManasimCase):
    def test_the_help_and_the_manual_list_the_same_options(self):
        result = self.run_manasim("--help")
        self.assertEqual(result.returncode, 0)
        self.assertEqual(re.findall(r"^  (--[\w-]+)", result.stdout, re.M),
                         re.findall(r"^\*\*(--[\w-]+)", MANUAL.read_text(), re.M))

    def test_every_listed_setting_can_be_set_to_its_default(self):
        listed = re.findall(r"^(\S+=\S+)  \((?:switch|limit): ",
                            self.run_manasim("--list-settings").stdout, re.M)
        self.assertGreater(len(listed), 10)
        self.start(*(f"--set={setting}" for setting in listed))
        self.stop()

    def test_a_setting_can_be_for_one_adapter(self):
        self.start("--adapter", "b", "--set", "1:max-cqs=77")
        told = []
        for name in "ab":
            driver = self.qemu(name).driver()
            driver.open_channel()
            told.append(driver.cq_ids)
        self.assertLess(told[1], told[0])

    def test_a_check_of_good_options_ends_at_once_and_creates_nothing(self):
        result = self.run_manasim("--check", "--adapter=a", "--pcap=x", "--set=max-cqs=77")
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "", ""))
        self.assertEqual(list(self.directory.iterdir()), [])

    def test_bad_usage_is_explained_in_one_line_and_creates_nothing(self):
        for arguments, words in (
            ("", "at least one --adapter"),
            ("--adapter", "'--adapter' needs a value"),
            ("--adapter a --frobnicate", "'--frobnicate' is not an option"),
            ("--adapter a -xy", "'-xy' is not an option"),
            ("--adapter a stray", "'stray' is not an option"),
            ("--adapter a --loss 101", "--loss '101': expected a percentage"),
            ("--adapter a --set nonsense=1", "nonsense"),
            ("--adapter a --set 1:rdma=no", "names adapter 1"),
            ("--adapter a --set 99999999999999999999:rdma=no", "an adapter's number"),
            ("--check --adapter a --set nonsense=1", "nonsense"),
            ("--adapter a --ports 0", "expected 1 to 8"),
            ("--adapter a --ports 9", "expected 1 to 8"),
            ("--adapter a --pcap x --pcap y", "only once"),
            ("--adapter a " * 17, "the limit is 16"),
            ("--adapter a " * 9 + "--ports 8", "72 switch ports"),
        ):
            with self.subTest(arguments):
                result = self.run_manasim(*arguments.split())
                self.assertEqual((result.returncode, result.stdout), (2, ""))
                self.assertRegex(result.stderr, rf"\Amanasim: .*{re.escape(words)}.*\n\Z")
                self.assertEqual(list(self.directory.iterdir()), [])


class Lifetime(ManasimCase):
    def test_a_start_that_fails_says_why_and_harms_no_file(self):
        precious = self.directory / "precious"
        precious.write_text("kept")
        for arguments, words in (
            (["--adapter", "precious"], "cannot listen on 'precious'"),
            (["--nic", "missing/nic", "--pcap", "precious"], "No such file"),
            (["--control", "x" * 108], "1 to 107 bytes"),
            (["--adapter", "a"], "already in use"),
            (["--pcap", "missing/wire.pcap"], "cannot write 'missing/wire.pcap'"),
        ):
            with self.subTest(arguments):
                result = self.run_manasim("--adapter", "a", *arguments)
                self.assertEqual((result.returncode, result.stdout), (1, ""))
                self.assertIn(words, result.stderr)
                self.assertEqual(list(self.directory.iterdir()), [precious])
                self.assertEqual(precious.read_text(), "kept")

    def test_a_live_socket_is_left_alone_and_an_abandoned_one_is_replaced(self):
        self.start()
        self.assertEqual(self.run_manasim("--adapter", "a").returncode, 1)
        self.qemu()
        self.process.kill()
        self.process.wait()
        self.start()
        self.qemu()

    def test_a_signal_ends_it_cleanly_and_removes_its_sockets(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            self.start("--nic", "nic")
            self.process.send_signal(number)
            self.expect_exit(0)
            self.assertEqual([path.name for path in self.directory.iterdir()], ["log"])

    def test_it_stays_until_the_last_guest_hangs_up(self):
        self.start("--adapter", "b")
        self.connect(Qemu, "a").close()
        self.control.ask("reports")
        first, second = self.qemu("a"), self.qemu("b")
        first.close()
        for _ in range(3):
            self.assertEqual(second.read(0, 2, CONFIG), 0x1414)
        second.close()
        self.expect_exit(0)
