# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""UD on the patched kernel: between the adapters, against rxe, and under others' programs."""

import re
import shutil
from dataclasses import replace

import pytest
from comparison import run_pair
from frames import decode
from rdma_pairs import (
    IPV4_GID, IPV6_GID, OURS, ROUNDS, RPING, SERVER_ADDRESS, STOCK, Pair, perftest, pingpong,
    received, with_devices,
)

from manalab import ud_module
from manalab.contents import UD_KERNEL
from tests.selftest.selftest_report import NO_UD

pytestmark = [pytest.mark.long, pytest.mark.guest(kernel=UD_KERNEL)]

MTU = 1024
UD_SEND, UD_SEND_WITH_IMMEDIATE = 0x64, 0x65
# Those of programs/ud_echo.c
QKEY, FIRST_PSN, DATAGRAMS = 0x1BADCAFE, 0xFFFFF8, 52
# The server's device, and the client's. rxe_0 reaches only mana_1, which is in the other namespace.
LINKS = [("mana_1", "mana_0"), ("mana_1", "rxe_0"), ("rxe_0", "mana_1")]

PROGRAMS = {
    "ib_send_bw": perftest("ib_send_bw", "-c UD", size=MTU),
    "ib_send_bw-events": perftest("ib_send_bw", "-c UD -e", size=MTU),
    "ib_send_bw-chains": perftest("ib_send_bw", "-c UD -l 32", rounds=128, size=64),
    "ib_send_bw-R": perftest("ib_send_bw", "-c UD -R", size=MTU),
    "ib_send_lat": perftest("ib_send_lat", "-c UD", size=MTU),
    "udaddy": Pair(
        f"udaddy -b {SERVER_ADDRESS} -c 4 -C {ROUNDS} -S {MTU}",
        f"udaddy -s {SERVER_ADDRESS} -c 4 -C {ROUNDS} -S {MTU}",
        payload=2 * 4 * ROUNDS * MTU,
        port=7174,
        rdma_cm=True,
    ),
}


def on(device):
    return {"peer": device == "mana_1"}


@pytest.mark.parametrize("server, client", LINKS)
@pytest.mark.parametrize("options", ["", "-e"])
def test_ibv_ud_pingpong_runs(guest, server, client, options):
    guest.add_rxe()
    line = f"ibv_ud_pingpong -g {IPV4_GID} -c -n {ROUNDS} -s {MTU} {options} -d".split()
    address = guest.RXE_ADDRESS if server == "rxe_0" else SERVER_ADDRESS
    before = received(guest, "ud")
    listener = guest.start([*line, server], **on(server))
    guest.wait_for_listener(listener, 18515, **on(server))
    for result in guest.run([*line, client, address], **on(client)), listener.wait():
        assert f"{ROUNDS} iters" in result.stdout and "invalid data" not in result.stdout
    adapters = 1 if "rxe_0" in (server, client) else 2
    assert received(guest, "ud") - before >= adapters * ROUNDS * MTU


@pytest.mark.parametrize("server, client", LINKS)
@pytest.mark.parametrize("gid, ethertype", [(IPV4_GID, 0x0800), (IPV6_GID, 0x86DD)])
def test_every_byte_comes_back_and_tshark_decodes_it(guest, server, client, gid, ethertype):
    guest.add_rxe()
    program = guest.compile("ud_echo.c", "rc_link.c")
    with guest.capture() as pcap:
        echo = guest.start([program, server, gid], **on(server))
        address, qp_number = echo.expect(r"address (\S+) (\d+)\n").groups()
        asked = guest.run([program, client, gid, address, qp_number], **on(client))
        assert re.fullmatch(r"moved [1-9]\d* bytes\n", asked.stdout)
        assert (echo.wait() if server == "mana_1" else asked).provider == "ours"

    def values(*fields, only="infiniband"):
        return {tuple(int(word, 0) for word in row) for row in decode(pcap, only, *fields)}

    assert not decode(pcap, "_ws.malformed", "frame.number")
    assert values("eth.type", "infiniband.deth.q_key", "infiniband.bth.opcode") == {
        (ethertype, QKEY, UD_SEND), (ethertype, QKEY, UD_SEND_WITH_IMMEDIATE),
    }
    psns = values("infiniband.bth.psn", only="infiniband && eth.src == 02:4d:41:4e:01:01")
    assert psns == {((FIRST_PSN + n) & 0xFFFFFF,) for n in range(DATAGRAMS)}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_runs_over_ud(guest, name):
    run_pair(guest, replace(PROGRAMS[name], transport="ud"))


def test_libfabrics_datagram_endpoint_checks_every_size_up_to_the_mtu(guest):
    pair = with_devices("fi_pingpong -p verbs -e dgram -c -I 2 -S all", 4 * MTU, port=47592,
                        transport="ud")
    server, client = (re.sub(r"mana_\d", r"\g<0>-dgram", end) for end in (pair.server, pair.client))
    for result in run_pair(guest, replace(pair, server=server, client=client)):
        assert {"1", "64", "1k"} < set(re.findall(r"(?m)^(\S+) +2 +=2 ", result.stdout))


def test_the_patch_leaves_rc_and_the_kernels_own_datagrams_working(guest):
    pingpong("rc").run(guest, STOCK, OURS)
    perftest("ib_send_bw", "-R").run(guest, OURS, OURS)


@pytest.mark.guest(kernel="7.3", spoils=True)
def test_the_default_guest_has_no_ud_until_the_module_is_swapped_as_the_manual_says(guest):
    def probe():
        return guest.run([guest.built("mana-selftest"), "--verbose", "probe/ud-address-key"]).stdout

    _, folder = ud_module.ensure(replace(guest.cluster.config, kernel=UD_KERNEL))
    shutil.copy(folder / ud_module.FILE, guest.directory)
    assert NO_UD in probe()
    guest.run("rmmod mana_ib && insmod mana_ib.ko")
    guest.cluster.setup((1, ["await_link", "0"]))
    assert "probe/ud-address-key: any" in probe()


def test_a_creation_that_fails_at_its_last_step_is_undone(guest):
    """The referee would report the destruction of a CQ or a PD that a QP still used."""
    answers = guest.run([guest.compile("kernel_answers.c", "uverbs_call.c"), "fault"]).stdout
    assert "mana_0 UD with an unmapped response: EFAULT\n" in answers
    assert "mana_0 UD with an unmapped response pins: 0\n" in answers


@pytest.mark.guest(settings=(
    "ud-user-doorbell=refused", "ud-address-key=physical", "ud-immediate=refused", "ud-sges=two",
))
def test_linux_needs_none_of_what_is_guessed(guest):
    RPING.run(guest, OURS, OURS)
    report = guest.run([guest.built("mana-selftest"), "probe/ud-user-doorbell"]).stdout
    assert "probe/ud-user-doorbell: refused" in report


def test_a_killed_process_leaves_no_qp(guest):
    """At power-off, the referee looks for what the kernel left on the adapter."""
    only_the_gsi_qp = "rdma resource show mana_0 | grep -q ' qp 1 '"
    echo = guest.start([guest.compile("ud_echo.c", "rc_link.c"), "mana_0", IPV4_GID])
    echo.expect("address")
    guest.run(f"! {only_the_gsi_qp}")
    echo.kill()
    guest.wait_until(only_the_gsi_qp)
