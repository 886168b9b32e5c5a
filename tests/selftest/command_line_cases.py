# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""mana-selftest's options, its report, and its listener. All sockets are on 127.0.0.1."""

import re
import socket
import subprocess
import unittest
from pathlib import Path

import standin
from selftest_report import NO_UC, SUITE_BREAKS

MANUAL = Path(__file__).resolve().parents[2] / "selftest/mana-selftest.1.md"
PORT = f"manae_0,{standin.MACS[0]}"


class Options(unittest.TestCase):
    def check_refused(self, arguments, message, **machine):
        with self.subTest(arguments=arguments):
            result = standin.run("mana-selftest", *arguments, **machine)
            self.assertEqual((result.returncode, result.stdout), (2, ""), result.stderr)
            self.assertIn(message, result.stderr)

    def test_the_help_and_the_manual_list_the_same_options(self):
        usage = standin.run("mana-selftest", "--help").stdout
        self.assertEqual(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", usage, re.M),
                         re.findall(r"^(?:\*\*-\w\*\*, )?\*\*(--[\w-]+).*\n:", MANUAL.read_text(),
                                    re.M))

    def test_the_manual_describes_every_probe_and_each_of_its_readings(self):
        described = dict(re.findall(r"^\*\*([a-z][\w-]+)\*\*: (.*)\n:", MANUAL.read_text(), re.M))
        listed = standin.run("mana-selftest", "--list", "probe/*").stdout.split()
        self.assertEqual([f"probe/{name}" for name in described], listed)
        for name, choices in standin.switches().items():
            self.assertEqual(described[name].split(", ")[:len(choices)], choices)

    def test_a_wrong_command_line_gets_a_message(self):
        for arguments, message in [
            (["--frobnicate"], "unrecognized option"),
            (["--device"], "requires an argument"),
            (["--timeout=0"], "--timeout takes a number from 1 to 3600, not '0'"),
            (["--timeout=5s"], "not '5s'"),
            (["--gid-index=-1"], "--gid-index takes a number"),
            (["--ib-port=99999999999999999999"], "--ib-port takes a number"),
            (["--peer=127.0.0.1", "--tcp-port=65536"], "--tcp-port takes a number"),
            (["--tcp-port=5"], "--tcp-port needs --listen or --peer"),
            (["--peer=127.0.0.1", "--listen=127.0.0.1"], "not more"),
            (["--listen="], "the address is empty"),
            (["--listen=127.0.0.1", "data/*"], "--listen takes no pattern"),
            (["--ethernet=manae_0"], "a device and its MAC address"),
            ([f"--sender={PORT}"], "--sender needs --ethernet"),
            ([f"--ethernet={PORT}", "--device=mana_0"], "a run of its own"),
            (["data/*", "nothing/*"], "no step matches 'nothing/*'"),
        ]:
            self.check_refused(arguments, message)

    def test_a_device_that_cannot_be_used_gets_a_message(self):
        self.check_refused(["--device=%s%n"], "there is no device named '%s%n'")
        self.check_refused(["--device=manae_0"], "manae_0 offers no RDMA on port 1")
        self.check_refused(["--device=mana_0", "--ib-port=9"], "mana_0 has no port 9")
        self.check_refused(["--gid-index=200"], "no RoCE v2 GID at index 200")
        self.check_refused([f"--ethernet=mana_0,{standin.MACS[0]}"], "name the manae device")

    def test_a_peer_that_does_not_listen_gets_a_message(self):
        with socket.socket() as bound:
            bound.bind(("127.0.0.1", 0))
            self.check_refused(["--peer=127.0.0.1", f"--tcp-port={bound.getsockname()[1]}"],
                               "Connection refused")

    def test_a_peer_that_never_answers_costs_one_deadline(self):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            port = f"--tcp-port={silent.getsockname()[1]}"
            self.check_refused(["--peer=127.0.0.1", port, "--timeout=1"], "no end within 1 s")

    def test_a_tcp_port_in_use_is_left_alone(self):
        with socket.create_server(("127.0.0.1", 0)) as owner:
            self.check_refused(["--listen=127.0.0.1", f"--tcp-port={owner.getsockname()[1]}"],
                               "Address already in use")


class ShortReport(unittest.TestCase):
    def test_it_counts_skips_by_reason_and_holds_no_address(self):
        result = standin.run("mana-selftest", "--timeout=60", "data/*_immediate*", kernel="6.12",
                             tolerate=SUITE_BREAKS)
        self.assertEqual(result.stdout.splitlines()[6:],
                         ["", f"skip   2 steps: {NO_UC}", "", "5 passed, 0 failed, 2 skipped"])
        self.assertNotIn("192.0.2.", result.stdout)


class Listener(unittest.TestCase):
    def setUp(self):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.listener = subprocess.Popen(
            [standin.PROGRAMS["mana-selftest"], "--listen=127.0.0.1", f"--tcp-port={self.port}",
             "--timeout=6"],
            env=standin.environment(), stdout=subprocess.PIPE, text=True)
        self.addCleanup(self.listener.communicate)
        self.addCleanup(self.listener.kill)
        self.assertIn("listening", self.listener.stdout.readline())

    def test_it_outlasts_another_protocol_and_ends_with_a_run_that_cannot_reach_it(self):
        with socket.create_connection(("127.0.0.1", self.port), standin.DEADLINE) as stranger:
            stranger.sendall(b"GET / HTTP/1.0\r\n" * 8)
            self.assertIn(b"not this version", stranger.recv(4096))
        # Each process has a stand-in of its own, so TCP gets through and RDMA does not.
        result = standin.run("mana-selftest", "--peer=127.0.0.1", f"--tcp-port={self.port}",
                             "--timeout=6")
        self.assertEqual(result.returncode, 1)
        self.assertIn("FAIL   first message", result.stdout)
        self.assertIn("Do the two ports reach each other?", result.stdout)
        self.assertEqual(self.listener.wait(standin.DEADLINE), 0)
