# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The program mana-inspect, on another process."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

INSPECT, PROVIDER, STOCK, SUBJECT, STATIC_SUBJECT = (
    os.environ[name] for name in ("INSPECT", "PROVIDER", "STOCK", "SUBJECT", "STATIC_SUBJECT")
)
MANUAL = (Path(__file__).parents[2] / "inspect/mana-inspect.1.md").read_text()
QUICK = "--interval=0.01"
DEADLINE = 120


def inspect(*arguments, **options):
    command = [INSPECT, QUICK, *map(str, arguments)]
    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=DEADLINE, **options)


def members(value):
    if isinstance(value, dict):
        return {*value, *members(list(value.values()))}
    return {name for item in value for name in members(item)} if isinstance(value, list) else set()


class Command(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def spawn(self, *command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = {**os.environ, "MANASIM_SYSFS": str(self.scratch)}
        command = list(map(str, command))
        process = self.enterContext(subprocess.Popen(command, text=True, env=environment, **pipes))
        self.addCleanup(process.kill)
        return process

    def start(self, mode="idle", connections=1, provider=(PROVIDER,), program=SUBJECT):
        subject = self.spawn(program, mode, connections, *provider)
        subject.qp = int(subject.stdout.readline() or self.fail(subject.stderr.read()))
        return subject

    def report(self, subject, *options):
        result = inspect("--json", *options, subject.pid)
        self.assertEqual(result.stderr, "")
        report = json.loads(result.stdout)
        self.assertEqual(result.returncode, 1 if report["findings"] else 0)
        return report

    def assert_shows_one_connection(self, subject):
        contexts = self.report(subject)["contexts"]
        self.assertEqual([each["device"] for each in contexts], ["mana_0", "mana_1"])
        self.assertEqual(contexts[1]["qps"][0]["recv"]["outstanding"], 4)

    def assert_refused(self, words, *arguments):
        result = inspect(*arguments)
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertIn(words, result.stderr)

    def test_a_stuck_program_gets_its_tables_and_then_what_looks_wrong(self):
        subject = self.start("stuck")
        result = inspect(subject.pid, "--qp", hex(subject.qp))
        request = "wr_id 0x8000000000000001, SEND of 64 bytes"
        self.assertEqual(result.returncode, 1)
        for line in (
            r"mana_0: libmana 1\.100\.\d+, \d+ KiB pinned for queues and 16 KiB for MRs",
            rf"  {subject.qp:#x} +RC +RTS +192\.0\.2\.2 QP 0x\w+ +send +1/16 +0 +1  {request}",
            r" +recv +0/16 +0 +2  -",
            r"  1 +16 +0  no",
            f"    pending  {request}",
            rf"What looks wrong:\n  mana_0 QP {subject.qp:#x}: the peer does not answer .*",
        ):
            self.assertRegex(result.stdout, f"(?m)^{line}$")

    def test_the_counters_of_a_large_program_span_the_whole_interval(self):
        report = self.report(self.start(connections=100), "--interval=0.2")
        self.assertGreaterEqual(report["interval_ms"], 199)

    def test_an_idle_program_gets_no_finding(self):
        result = inspect(self.start().pid)
        self.assertEqual(result.returncode, 0)
        self.assertTrue(result.stdout.endswith("\nNothing looks wrong.\n"), result.stdout)

    def test_json_keeps_all_of_a_wr_id_and_the_manual_names_each_member(self):
        subject = self.start("stuck")
        report = self.report(subject, "--qp", subject.qp)
        [request] = report["contexts"][0]["qps"][0]["send"]["latest"]
        self.assertEqual(int(request["wr_id"], 16), 2**63 + 1)
        self.assertEqual([each["qp"] for each in report["findings"]], [subject.qp])
        self.assertEqual({name for name in members(report) if f"**{name}**" not in MANUAL}, set())

    def test_many_qps_are_summarised_unless_all_are_asked_for(self):
        subject = self.start("stuck", 100)
        summary, everything = (inspect(subject.pid, *more).stdout for more in ([], ["--all"]))
        self.assertIn("100 RC in RTS, with 100 sends and 0 receives outstanding", summary)
        self.assertIn("And 95 more of that kind.", summary)
        self.assertEqual((summary.count(" send  "), everything.count(" send  ")), (5, 200))
        self.assertEqual(len(self.report(subject)["findings"]), 100)

    def test_watch_follows_a_program_that_keeps_changing_until_it_ends(self):
        subject = self.start("churn", 20)
        watcher = self.spawn(INSPECT, "--watch", "--json", "--interval=0.001", subject.pid)
        for _ in range(300):
            report = json.loads(watcher.stdout.readline())
            self.assertEqual(report["contexts"][0]["qps"][0]["number"], subject.qp)
        subject.stdin.close()
        errors = watcher.communicate(timeout=DEADLINE)[1]
        self.assertEqual(errors, f"mana-inspect: process {subject.pid} has ended\n")
        self.assertEqual((watcher.returncode, subject.wait(DEADLINE)), (2, 0))

    def test_a_stripped_library_is_found_under_any_name_and_when_deleted(self):
        copy = self.scratch / "some other\nname.so"
        subprocess.run(["strip", "-o", copy, PROVIDER], check=True, timeout=DEADLINE)
        subject = self.start(provider=[copy])
        copy.unlink()
        self.assert_shows_one_connection(subject)

    def test_a_provider_that_is_linked_in_is_found(self):
        self.assert_shows_one_connection(self.start(program=STATIC_SUBJECT, provider=[]))

    def test_a_program_whose_first_thread_has_ended_is_read(self):
        self.assert_shows_one_connection(self.start("orphan"))

    def test_a_stopped_program_is_read_and_stays_stopped(self):
        subject = self.start()
        subject.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, subject.pid, os.WSTOPPED)
        self.assertEqual([self.report(subject)["stopped"] for _ in range(2)], [True, True])

    def test_a_program_with_no_open_device_is_said_to_have_none(self):
        result = inspect(self.start(connections=0).pid)
        self.assertEqual(result.returncode, 0)
        self.assertIn("has no MANA device open", result.stdout)

    def test_another_build_is_refused(self):
        digest = re.search(r"headers (\w+)", inspect("--version").stdout)[1].encode()
        other = self.scratch / "libmana.so.1"
        other.write_bytes(Path(PROVIDER).read_bytes().replace(digest, b"01234567"))
        self.assert_refused("with headers 01234567,", self.start(provider=[other]).pid)

    def test_stock_is_refused(self):
        self.assert_refused("(stock)", self.start(connections=0, provider=[STOCK]).pid)

    def test_a_process_without_libmana_is_refused(self):
        self.assert_refused("has not loaded libmana", self.start(connections=0, provider=[]).pid)

    def test_a_process_that_has_ended_is_refused(self):
        subject = self.start()
        subject.kill()
        os.waitid(os.P_PID, subject.pid, os.WEXITED | os.WNOWAIT)
        self.assert_refused("has ended", subject.pid)
        subject.wait()
        self.assert_refused("there is no process", subject.pid)

    @unittest.skipUnless(os.geteuid() == 0, "only root can run it as another user")
    def test_another_users_process_is_refused(self):
        self.scratch.chmod(0o755)
        libraries = Path(PROVIDER).parent
        for file in (INSPECT, libraries / "libibverbs.so.1"):
            shutil.copy(file, self.scratch)
        result = inspect(self.start().pid, executable=self.scratch / "mana-inspect", user=65534,
                         env={"LD_LIBRARY_PATH": str(self.scratch)})
        self.assertEqual(result.returncode, 2)
        self.assertIn("the rights that gdb needs", result.stderr)

    def test_a_report_that_cannot_be_written_is_an_error(self):
        with open("/dev/full", "w") as full:
            for argument in (self.start().pid, "--help", "--version"):
                result = inspect(argument, stdout=full)
                self.assertEqual(result.returncode, 2)
                self.assertIn("cannot write the report", result.stderr)

    def test_a_lack_of_descriptors_is_not_taken_for_the_end_of_the_process(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, (5, 5))

        result = inspect(self.start().pid, preexec_fn=limit)
        self.assertEqual(result.returncode, 2)
        self.assertIn("Too many open files", result.stderr)

    def test_the_name_of_a_program_cannot_steer_the_terminal(self):
        link = self.scratch / 'a\t"\x1b[2J\u00e9'
        link.symlink_to(SUBJECT)
        self.assertEqual(self.report(self.start(program=link))["name"], 'a?"?[2J??')

    def test_wrong_arguments_are_refused(self):
        pid = self.start().pid
        self.assert_refused("has no QP 0xffffff", "--qp=0xffffff", pid)
        for arguments in (
            [], [pid, pid], ["me"], ["0"], [2**32 + pid], ["--qp=", pid], ["--qp=-1", pid],
            ["--qp=0x1000000", pid], ["--interval=0", pid], ["--interval=nan", pid],
            ["--interval=1s", pid], ["--stop", pid],
        ):  # fmt: skip
            self.assert_refused("Try 'mana-inspect --help'.", *arguments)

    def test_the_manual_has_each_option_of_the_help(self):
        options = re.findall(r"(-\w), (--\w+)", inspect("--help").stdout)
        self.assertEqual(options, re.findall(r"\*\*(-\w)\*\*, \*\*(--\w+)", MANUAL))
        self.assertTrue(options)
