# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The model's frames are RoCE v2, in the judgement of Linux's rxe and of tshark."""

import pytest
from frames import decode
from rdma_pairs import IPV4_GID, IPV6_GID, OURS, RPING, check_transfers, pingpong

ROLES = [("requester", "responder"), ("responder", "requester")]
RC_OPCODES = set(range(0x00, 0x12))
UC_SEND_OPCODES = {0x20, 0x21, 0x22}
UD_SEND = 0x64


def on_mana_1(guest, counter):
    return guest.counters()["adapters"][1][counter]


def check_against_rxe(guest, mana, rxe, gid=IPV4_GID):
    def payload():
        return on_mana_1(guest, "rc_rx_bytes") + on_mana_1(guest, "rc_tx_bytes")

    before = payload()
    moved = check_transfers(guest, ("mana_1", mana), ("rxe_0", rxe), gid)
    assert payload() - before >= moved


@pytest.mark.parametrize("mana, rxe, gid", [
    (*ROLES[0], IPV4_GID),
    (*ROLES[1], IPV6_GID),
    pytest.param(*ROLES[0], IPV6_GID, marks=pytest.mark.long),
    pytest.param(*ROLES[1], IPV4_GID, marks=pytest.mark.long),
])
def test_every_byte_passes_between_ours_and_rxe(guest, mana, rxe, gid):
    guest.add_rxe()
    damaged = on_mana_1(guest, "roce_rx_damaged")
    check_against_rxe(guest, mana, rxe, gid)
    assert on_mana_1(guest, "roce_rx_damaged") == damaged


@pytest.mark.long
@pytest.mark.parametrize("mana, rxe", ROLES)
def test_ours_and_rxe_recover_from_loss(guest, mana, rxe):
    guest.add_rxe()
    lost = guest.counters()["switch"]["lost"]
    guest.impair(seed=1, loss=0.5)
    check_against_rxe(guest, mana, rxe)
    assert guest.counters()["switch"]["lost"] > lost


def test_tshark_decodes_every_packet(guest):
    with guest.capture() as pcap:
        RPING.run(guest, OURS, OURS)
        pingpong("uc").run(guest, OURS, OURS)
        check_transfers(guest, ("mana_1", "responder"), ("mana_0", "requester"), IPV6_GID)

    packets = decode(
        pcap, "udp.dstport == 4791", "eth.type", "infiniband.bth.opcode", "_ws.malformed"
    )
    assert {malformed for _, _, malformed in packets} == {""}
    assert {int(ethertype, 0) for ethertype, _, _ in packets} == {0x0800, 0x86DD}
    assert {int(opcode) for _, opcode, _ in packets} == RC_OPCODES | UC_SEND_OPCODES | {UD_SEND}
