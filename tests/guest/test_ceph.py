# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Ceph's RDMA messenger, among monitors on nodes 2, 3 and 4, and librados clients on node 1."""

import random
import time

import pytest
from comparison import expect_a_report, expect_failure

from manalab.harness.command import DEADLINE
from manalab.harness.programs import SOURCES

pytestmark = [pytest.mark.long, pytest.mark.guest(nodes=4, packages=("ceph-mon", "python3-rados"))]

FIRST, SECOND = (random.Random(seed).randbytes(128 << 10).hex() for seed in (1, 2))


def settings(guest, srq):
    conf = (SOURCES / "ceph.conf").read_text()
    if srq:
        conf = conf.replace("support_srq = false", "support_srq = true")
    (guest.directory / "ceph.conf").write_text(conf)
    return {"CEPH_CONF": "ceph.conf", "MANA_SRQ": str(int(srq))}


def start_monitor(guest, node, env):
    return guest.start(["sh", SOURCES / "ceph_monitor.sh"], node=node, env=env)


def start_client(guest, monitor, env):
    return guest.start(["python3", SOURCES / "ceph_client.py", f"192.0.2.{monitor}"], env=env)


def order(client, line):
    client.write(f"{line}\n")
    return client.expect(r"((?s:.*?))done\n")[1]


def await_quorum(client, names):
    deadline = time.monotonic() + DEADLINE
    while (quorum := order(client, "quorum")) != f"quorum: {names}\n":
        assert time.monotonic() < deadline, quorum
        time.sleep(1)


def read(guest, client, name):
    order(client, f"read {name} copy")
    return (guest.directory / "copy").read_text()


@pytest.mark.guest(spoils=True)
@pytest.mark.parametrize("srq", [False, True], ids=["without_srqs", "with_srqs"])
def test_the_quorum_and_its_data_outlive_the_leader(guest, srq):
    (guest.directory / "first").write_text(FIRST)
    (guest.directory / "second").write_text(SECOND)
    env = settings(guest, srq)
    monitors = {node: start_monitor(guest, node, env) for node in (2, 3, 4)}
    for node, monitor in monitors.items():
        guest.wait_for_listener(monitor, 3300, node=node)
    client = start_client(guest, 2, env)
    await_quorum(client, "node2 node3 node4")
    order(client, "write first")
    assert read(guest, client, "first") == FIRST

    guest.run("labctl kill 2")
    await_quorum(client, "node3 node4")
    assert read(guest, client, "first") == FIRST
    order(client, "write second")

    for node in (3, 4):
        newcomer = start_client(guest, node, env)
        assert [read(guest, newcomer, name) for name in ("first", "second")] == [FIRST, SECOND]
        newcomer.close_stdin()
        assert newcomer.wait().provider == "ours"
        assert guest.counters()["adapters"][node - 1]["rc_rx_bytes"] >= len(FIRST + SECOND)
    for node in (3, 4):
        assert monitors[node].running
        monitors[node].kill()
        assert monitors[node].wait(check=False).provider == "ours"


@pytest.mark.guest(provider="stock")
def test_stock_has_no_srq_and_no_monitor_starts_with_one(guest):
    expect_failure(start_monitor(guest, 2, settings(guest, True)), "max_srq")


@pytest.mark.guest(provider="stock", allow=("cq-index-ahead",))
def test_without_an_srq_stock_arms_cqs_ahead_of_the_adapter_which_drops_the_arms(guest):
    env = settings(guest, False)
    for node in (2, 3, 4):
        start_monitor(guest, node, env)
    expect_a_report(guest, "cq-index-ahead")
