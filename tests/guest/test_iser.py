# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""tgt's iSER target on node 2, and an initiator on libiscsi on node 1."""

import random

import pytest
from comparison import expect_failure

from manalab.harness.programs import SOURCES

pytestmark = [pytest.mark.long, pytest.mark.guest(packages=("tgt", "libiscsi7"))]

TARGET = "iqn.2026-01.test:disk"
FIRST, SECOND = (random.Random(seed).randbytes(1 << 20) for seed in (1, 2))


def start_target(guest):
    guest.run("rm -f /tmp/disk && truncate -s 16M /tmp/disk")
    target = guest.start("tgtd -f --iser pool_sz_mb=32", node=2)
    guest.wait_for_listener(target, 3260, node=2, rdma_cm=True)
    guest.wait_until("tgtadm --op show --mode system")
    guest.run(f"""set -e
        tgtadm --lld iser --op new --mode target --tid 1 -T {TARGET}
        tgtadm --lld iser --op new --mode logicalunit --tid 1 --lun 1 -b /tmp/disk
        tgtadm --lld iser --op bind --mode target --tid 1 -I ALL
        tgtadm --lld iser --op bind --mode target --tid 1 -Q iqn.2026-01.test:initiator""")
    return target


def start_initiator(guest):
    return guest.start(["python3", SOURCES / "iser_initiator.py", "192.0.2.2:3260", TARGET])


def order(initiator, line, answer="done"):
    initiator.write(f"{line}\n")
    assert initiator.expect("done|failed")[0] == answer, initiator


def exhausted_retries(guest):
    return guest.counters()["adapters"][0]["rc_retries_exhausted"]


def test_data_outlives_a_cut_link_and_the_initiator_reconnects(guest):
    (guest.directory / "first").write_bytes(FIRST)
    (guest.directory / "second").write_bytes(SECOND)
    target = start_target(guest)
    initiator = start_initiator(guest)
    order(initiator, "write first")
    order(initiator, "read before")
    assert (guest.directory / "before").read_bytes() == FIRST

    guest.run("labctl link 2 down")
    before = exhausted_retries(guest)
    order(initiator, "write second", answer="failed")
    assert exhausted_retries(guest) > before
    guest.run("labctl heal")
    guest.wait_until("ping -c1 -W5 192.0.2.2")

    for line in ("reconnect", "read kept", "write second", "read after"):
        order(initiator, line)
    assert (guest.directory / "kept").read_bytes() == FIRST
    assert (guest.directory / "after").read_bytes() == SECOND
    guest.run(f"cmp -n {len(SECOND)} second /tmp/disk")
    assert target.running
    initiator.close_stdin()
    assert initiator.wait().provider == "ours"


@pytest.mark.guest(provider="stock")
def test_stock_cannot_log_in(guest):
    start_target(guest)
    expect_failure(start_initiator(guest), "Failed to log in to target")
