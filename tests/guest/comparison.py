# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs other people's programs on ours and on each stock, for Documentation/compatibility.md."""

import time

import pytest

from manalab.cmake import RELEASES
from manalab.harness.command import DEADLINE


def on_each_stock(test):
    """Stock sends inline data with key 0, and arms ahead if it arms twice with no CQE between."""
    marks = (
        pytest.mark.long,
        pytest.mark.parametrize("rdma_core", RELEASES),
        pytest.mark.guest(provider="stock", allow=("memory-key", "cq-index-ahead")),
    )
    for mark in marks:
        test = mark(test)
    return test


def cases(names, quick):
    return [pytest.param(name, marks=() if name in quick else pytest.mark.long) for name in names]


def run_pair(guest, pair):
    """Returns the client's result and the server's."""
    stack = {"provider": guest.provider}
    return pair.run(guest, stack, stack)


def start_pair(guest, pair):
    """For a pair that is going to fail. Returns the client."""
    server = guest.start(pair.server.split(), peer=True)
    guest.wait_for_listener(server, pair.port, peer=True, rdma_cm=pair.rdma_cm)
    return guest.start(pair.client.split())


def expect_failure(command, words):
    result = command.wait(check=False)
    assert result.status and words in result.stdout + result.stderr
    return result


def expect_a_report(guest, words):
    deadline = time.monotonic() + DEADLINE
    while not any(words in report for report in guest.control("reports")["reports"]):
        assert time.monotonic() < deadline, f"the referee did not report '{words}'"
        time.sleep(0.2)


def expect_a_send_with_key_0(guest):
    """Most programs hang after that, so only the referee can tell that they have failed."""
    expect_a_report(guest, "with lkey 0:")
