# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""mana-inspect on a real kernel, with its counters. tests/inspect has the rest."""

import json

from rdma_pairs import IPV4_GID, SERVER_ADDRESS

SEND_BW = f"ib_send_bw -F -x {IPV4_GID} -s 64 -t 4 -r 16 --run_infinitely"


def findings(guest, pid_file):
    report = guest.run(f"mana-inspect --json $(cat {pid_file})", check=False, trace=False)
    assert (report.status, report.stderr) == (1, "")
    return [finding["kind"] for finding in json.loads(report.stdout)["findings"]]


def test_a_server_that_stops_is_diagnosed_at_both_ends(guest):
    guest.built("mana-inspect")
    server = guest.start(f"echo $$ > server; exec {SEND_BW} -d mana_1", peer=True)
    guest.wait_for_listener(server, 18515, peer=True)
    guest.start(f"echo $$ > client; exec {SEND_BW} -d mana_0 {SERVER_ADDRESS}")
    guest.wait_until("mana-inspect -i 0.01 $(cat client) | grep -q 'SEND of 64 bytes'")
    guest.run("kill -STOP $(cat server)")
    guest.wait_until("! mana-inspect $(cat client)")

    if guest.kernel == "6.12":  # It has no counters.
        assert findings(guest, "client") == ["stalled"]
        assert findings(guest, "server") == ["not-polled"]
    else:
        assert findings(guest, "client") == ["peer-not-ready"]
        assert findings(guest, "server") == ["no-receive", "not-polled"]
