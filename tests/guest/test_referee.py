# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The referee is silent about a good guest, and fails a run for a violation or a leak.

The harness asks it after every test of every file, so silence is checked there too.
"""

import subprocess

import pytest

from dpdk import Port
from manalab.paths import CHECKOUT

BREAK_THE_RULES = CHECKOUT / "tests/guest/programs/break_the_rules.py"
BARE_DRIVER = CHECKOUT / "tests/manasim"


def test_a_process_that_is_killed_leaves_no_object_behind(guest, kernel, provider):
    guest.take_netdev_down(0)
    before = guest.control("objects")
    port = Port(guest)
    port.start(queues=2)
    assert len(guest.control("objects")["adapters"][0]) > len(before["adapters"][0])
    port.kill()
    assert guest.control("objects") == before


@pytest.mark.long
@pytest.mark.guest(spoils=True)
def test_a_violation_and_a_leak_are_reported_in_words(guest, kernel):
    guest.run(
        ["python3", "-B", BREAK_THE_RULES, guest.PCI_ADDRESSES[1], "create_pd",
         "overfill_receive_queue"],
        env={"PYTHONPATH": str(BARE_DRIVER)},
    )
    violation, leak = guest.take_reports()
    assert violation.startswith("adapter 1: violation: ring-overfilled: RQ ")
    assert leak.startswith("adapter 1: leak: PD ")


@pytest.mark.long
@pytest.mark.parametrize("misdeed, words", [
    ("create_pd", "adapter 0: leak: PD "),
    ("overfill_receive_queue", "adapter 0: violation: ring-overfilled: "),
])
def test_a_report_fails_a_run_whose_command_succeeded(misdeed, words):
    run = subprocess.run(
        [CHECKOUT / "lab", "run", "--timeout=300", f"--env=PYTHONPATH={BARE_DRIVER}", "--",
         "sh", "-c", 'python3 -B "$0" 0000:00:03.0 "$1" && echo done', BREAK_THE_RULES, misdeed],
        cwd=CHECKOUT, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900,
    )
    assert run.stdout == "done\n", run.stderr
    assert run.returncode != 0
    assert words in run.stderr
