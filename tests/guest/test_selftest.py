# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""mana-selftest and the examples, on real kernels."""

import pytest
from comparison import cases

from manalab.contents import KERNELS, UD_KERNEL
from tests.selftest.example_output import check_raw_rss
from tests.selftest.selftest_report import (
    ASSUMPTIONS, ETHERNET_PROBES_BREAK, PROBES_BREAK, WITH_SRQS, Report, check_ours,
)

RUN_DEADLINE = 900
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# With a peer, every post and every check at the far end is a round trip over emulated TCP.
QUICK_WITH_A_PEER = [
    "data/*immediate*", "ud/*immediate", "errors/*", "flush/*reset*", "events/each*", "probe/*psn*",
]


def selftest(guest, *arguments):
    return [guest.built("mana-selftest"), "--verbose", "--timeout=120", *arguments]


def macs(guest):
    return [guest.run(f"cat /sys/class/net/eth{n}/address", peer=n == 1).stdout.strip()
            for n in (0, 1)]


@pytest.mark.guest(allow=PROBES_BREAK)
@pytest.mark.quick_on_each("kernel")
@pytest.mark.parametrize("kernel", cases([*KERNELS, "6.18", "7.2", UD_KERNEL], quick=KERNELS))
def test_an_ordinary_user_passes_every_case_and_probe(guest, kernel):
    result = guest.run([*AS_NOBODY, *selftest(guest)], timeout=RUN_DEADLINE, trace=False,
                       env=WITH_SRQS)
    report = Report(result.stdout)
    check_ours(report, kernel)
    assert report.seen().keys() >= set(ASSUMPTIONS)
    assert report.seen()["error-cqes"] == ("off" if kernel == "6.12" else "on")
    assert report.seen().get("ud-address-key") == ("any" if kernel == UD_KERNEL else None)


def run_with_a_peer(guest, patterns):
    address = guest.ADDRESSES[1]
    listener = guest.start(selftest(guest, "--device=mana_1", f"--listen={address}"), peer=True)
    listener.expect("listening")
    sent = guest.counters()["adapters"][1]["rc_rx_bytes"]
    result = guest.run(selftest(guest, "--device=mana_0", f"--peer={address}", *patterns),
                       timeout=RUN_DEADLINE, env=WITH_SRQS)
    assert result.provider == listener.wait().provider == "ours"
    assert guest.counters()["adapters"][1]["rc_rx_bytes"] > sent
    check_ours(Report(result.stdout), guest.kernel)


@pytest.mark.guest(allow=PROBES_BREAK)
def test_some_steps_pass_between_two_adapters(guest):
    run_with_a_peer(guest, QUICK_WITH_A_PEER)


@pytest.mark.long
@pytest.mark.guest(allow=PROBES_BREAK)
def test_every_step_passes_between_two_adapters(guest, kernel):
    run_with_a_peer(guest, [])


@pytest.mark.long
@pytest.mark.guest(allow=PROBES_BREAK, kernel=UD_KERNEL)
def test_the_cases_of_ud_pass_between_two_adapters(guest):
    run_with_a_peer(guest, ["ud/*"])


def test_a_port_that_is_in_use_is_left_alone(guest, kernel):
    device = "mana_0" if kernel == "6.12" else "manae_0"
    result = guest.run(selftest(guest, f"--ethernet={device},{macs(guest)[0]}"), check=False)
    assert result.status == 2
    assert "is in use, and was left alone" in result.stderr
    guest.run(["ping", "-c1", "-w60", guest.ADDRESSES[1]])


@pytest.mark.guest(allow=ETHERNET_PROBES_BREAK)
def test_idle_ports_serve_the_ethernet_probes_and_the_rss_example(guest):
    first, second = macs(guest)
    guest.take_netdev_down(0)
    guest.take_netdev_down(1)
    command = selftest(guest, f"--ethernet=manae_0,{first}", f"--sender=manae_1,{second}")
    assert "needs CAP_NET_RAW" in guest.run([*AS_NOBODY, *command], check=False).stderr
    report = Report(guest.run(command).stdout)
    assert report.seen() == {"small-vport-field": "short", "receive-coalescing": "bursts"}

    example = guest.run([guest.built("raw_rss"), "manae_0", first, "manae_1", second])
    assert example.provider == "ours"
    check_raw_rss(example.stdout)


def test_the_echo_example_gives_back_its_message(guest, kernel):
    result = guest.run([guest.built("rc_echo"), "mana_0", 1, "two words"])
    assert (result.provider, result.stdout) == ("ours", "echo: two words\n")
