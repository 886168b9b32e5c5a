# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""mana-inspect on a real kernel, with its counters. tests/inspect has the rest."""

import json

import pytest

from rdma_pairs import IPV4_GID, start_linked


def test_a_missing_receive_is_diagnosed_in_either_network_namespace(guest, kernel):
    guest.built("mana-inspect")
    ends = start_linked(guest, "rc_stuck.c", ("mana_1", IPV4_GID), ("mana_0", IPV4_GID))
    processes = [end.expect(r"process (\d+) waits")[1] for end in ends]
    # Linux 6.12 has no counters.
    expected = ["stalled"] if kernel == "6.12" else ["no-receive", "peer-not-ready"]
    for process in processes:
        report = guest.run(["mana-inspect", "--json", process], check=False, trace=False)
        assert (report.status, report.stderr) == (1, "")
        assert [each["kind"] for each in json.loads(report.stdout)["findings"]] == expected


@pytest.mark.long
@pytest.mark.guest(spoils=True)
def test_an_unbound_device_is_found_though_the_program_reads_no_events(guest):
    guest.built("mana-inspect")
    ends = start_linked(guest, "rc_stuck.c", ("mana_1", IPV4_GID), ("mana_0", IPV4_GID))
    process = ends[1].expect(r"process (\d+) waits")[1]
    guest.run(f"echo {guest.PCI_ADDRESSES[0]} > /sys/bus/pci/drivers/mana/unbind")
    report = guest.run(["mana-inspect", "--json", process], check=False, trace=False)
    assert [each["kind"] for each in json.loads(report.stdout)["findings"]] == ["device-gone"]
