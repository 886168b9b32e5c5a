# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A connection breaks in mid-traffic. rc_flood fails unless each request completes once."""

import subprocess

import pytest
from rdma_pairs import IPV4_GID, check_transfers, start_linked

from manalab.harness.programs import compile_program
from manalab.paths import CHECKOUT

RETRIES_EXCEEDED = "sends: transport retry counter exceeded"
FLUSHED = "Work Request Flushed Error"
QP_FATAL = "event: local work queue catastrophic error"
DEVICE_FATAL = "event: local catastrophic error"


def objects(guest):
    return guest.control("objects")["adapters"]


def start_flood(guest, **options):
    ends = start_linked(guest, "rc_flood.c", ("mana_1", IPV4_GID), ("mana_0", IPV4_GID), **options)
    for end in ends:
        end.expect("receives are flowing")
    return ends


def expect_survival(end, *lines):
    result = end.wait()
    assert result.provider == "ours"
    assert set(lines) <= set(result.stdout.splitlines())


def expect_lost_peer(end):
    expect_survival(end, RETRIES_EXCEEDED, f"receives: {FLUSHED}", QP_FATAL)


def test_both_ends_survive_the_loss_of_the_link(guest):
    before = objects(guest)
    ends = start_flood(guest)
    guest.cut_link(0)
    for end in ends:
        expect_lost_peer(end)
    assert objects(guest) == before

    guest.restore_link(0)
    check_transfers(guest, ("mana_1", "responder"), ("mana_0", "requester"))


@pytest.mark.parametrize("victim", [0, 1], ids=["server", "client"])
@pytest.mark.quick_on_each("kernel")
def test_one_end_survives_the_killing_of_the_other(guest, kernel, victim):
    before = objects(guest)
    ends = start_flood(guest)
    ends[victim].kill()
    assert ends[victim].wait(check=False).status == -9

    if kernel == "6.12":  # which asks for no error CQEs
        expect_survival(ends[1 - victim], f"sends: {FLUSHED}", f"receives: {FLUSHED}", QP_FATAL)
    else:
        expect_lost_peer(ends[1 - victim])
    assert objects(guest) == before


# Linux destroys a context's QPs before it takes the doorbell page away, so doorbells find no queue.
@pytest.mark.guest(spoils=True, allow=("bad-doorbell",))
def test_both_ends_survive_the_unbinding_of_one_driver(guest):
    before = objects(guest)
    # Without this, libibverbs reports EIO for destroying what the kernel has already taken away.
    server, client = start_flood(guest, env={"RDMAV_ALLOW_DISASSOC_DESTROY": "1"})
    guest.run(f"echo {guest.PCI_ADDRESSES[0]} > /sys/bus/pci/drivers/mana/unbind")
    expect_survival(client, f"sends: {FLUSHED}", f"receives: {FLUSHED}", DEVICE_FATAL)
    expect_lost_peer(server)
    assert objects(guest) == [[], before[1]]


def test_every_byte_arrives_over_a_bad_network(guest):
    rollbacks = guest.counters()["adapters"][0]["rc_rollbacks"]
    guest.impair(seed=1, loss=0.5, duplicate=2, reorder=1, corrupt=0.5)
    check_transfers(guest, ("mana_1", "responder"), ("mana_0", "requester"))
    assert guest.counters()["adapters"][0]["rc_rollbacks"] > rollbacks


# Runs rc_check, which is $1, at both ends, and tells each what the other prints.
BOTH_ENDS = r"""
said() { until grep "^$2" "$1"; do sleep 0.2; done; }
after() {
    said "$1" address | cut -d' ' -f2-
    said "$1" connected >&2; echo
    said "$1" moved >&2
}
touch server client
after client | ip netns exec peer "$1" mana_1 1 responder >server &
after server | "$1" mana_0 1 requester >client && wait $!
"""
SEQUENCE_NAK = "infiniband.aeth.syndrome == 0x60"


@pytest.mark.long
def test_lab_run_loses_frames_of_a_users_program_and_every_byte_arrives(tmp_path):
    def output(*command):
        return subprocess.check_output(command, cwd=tmp_path, input=b"", timeout=1800)

    options = "--timeout 600 --loss 1 --seed 7 --pcap wire.pcap".split()
    program = compile_program("rc_check.c", "rc_link.c")
    output(CHECKOUT / "lab", "run", *options, "--", "sh", "-c", BOTH_ENDS, "sh", program)
    assert len(output("tshark", "-r", "wire.pcap", "-Y", SEQUENCE_NAK).splitlines()) > 10
