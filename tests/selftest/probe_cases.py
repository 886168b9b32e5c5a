# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Each probe reports the setting that the model was given, which it is never told."""

import unittest

import standin
from selftest_report import (
    ASSUMPTIONS, ETHERNET_PROBES_BREAK, KERNEL_LACKS, NO_ERROR_CQES, NO_UC, NO_UD, PROBES_BREAK,
)

SLEEPERS = ("receive-sleeper", "send-sleeper")
PSN_SEARCH = {
    "psn-arm-delay": "short", "psn-arms-in-a-row": "in-order", "psn-arm-before-err": "answered",
}
NEED_ERROR_CQES = {
    "error-spread", "send-error-queue", "error-psn", "qp-fatal", "flush-cqes", *SLEEPERS,
}
ETHERNET = {"small-vport-field", "receive-coalescing"}
NEED_WORKING_UD = {"ud-immediate", "ud-sges", "ud-long-datagram", "ud-send-error"}


def probe_rdma(pattern, kernel, settings):
    return standin.selftest(pattern, kernel=kernel, settings=settings, tolerate=PROBES_BREAK)


def probe_ethernet(pattern, kernel, settings):
    prefix = "mana" if kernel == "6.12" else "manae"
    ports = [f"--ethernet={prefix}_0,{standin.MACS[0]}", f"--sender={prefix}_1,{standin.MACS[1]}"]
    return standin.selftest(*ports, pattern, kernel=kernel, settings=settings,
                            tolerate=ETHERNET_PROBES_BREAK)


def probe_everything(kernel, settings):
    """What was seen, and the reason for each skip."""
    rdma = probe_rdma("probe/*", kernel, settings)
    ethernet = probe_ethernet("probe/*", kernel, settings)
    assert rdma.provider == ethernet.provider and rdma.provider.startswith("libmana.so.1.100.")
    skips = {name.removeprefix("probe/"): why for name, why in rdma.having("skip").items()}
    return {**rdma.seen(), **ethernet.seen()}, {n: skips[n] for n in skips.keys() - ETHERNET}


class Probes(unittest.TestCase):
    maxDiff = None

    def test_every_switch_and_assumption_has_a_probe(self):
        names = standin.run("mana-selftest", "--list", "probe/*").stdout.split()
        wanted = (*standin.switches(), *ASSUMPTIONS, *SLEEPERS, *PSN_SEARCH)
        self.assertCountEqual(names, [f"probe/{name}" for name in wanted])

    def test_each_choice_is_reported_when_it_alone_is_set(self):
        for settings in standin.each_switch_alone():
            with self.subTest(settings=settings):
                (name,) = settings
                probe = probe_ethernet if name in ETHERNET else probe_rdma
                self.assertEqual(probe(f"probe/{name}", "7.3-ud", settings).seen(), settings)

    def check_all(self, kernel, settings):
        seen, skipped = probe_everything(kernel, settings)
        wanted = {name: choices[0] for name, choices in standin.switches().items()} | settings
        spreads = wanted["error-spread"] in ("both-sides", "every-queue")
        wanted |= PSN_SEARCH | dict.fromkeys(SLEEPERS, "woken" if spreads else "left-asleep")
        hidden = set()
        if NO_ERROR_CQES in KERNEL_LACKS[kernel]:
            wanted["error-cqes"] = "off"
        if NO_UC in KERNEL_LACKS[kernel]:
            hidden = {"uc-send-error", "uc-bad-request", "uc-send-position"}
        if kernel != "7.3-ud":
            hidden |= {*standin.UD_ESSENTIALS, *NEED_WORKING_UD}
        if wanted["error-cqes"] == "off":
            hidden |= NEED_ERROR_CQES
        self.assertEqual(skipped.keys(), hidden)
        for name, reason in skipped.items():
            unobservable = f"{name} cannot be observed without error CQEs"
            self.assertIn(reason, (NO_UC, NO_UD, unobservable))
        for name in ASSUMPTIONS:
            del seen[name]
        self.assertEqual(seen, {name: wanted[name] for name in wanted.keys() - hidden})

    def test_no_choice_misleads_the_probe_of_another_switch(self):
        for settings in standin.switches_together():
            with self.subTest(settings=settings):
                self.check_all("7.3-ud", settings)

    def test_the_probes_that_need_working_ud_name_the_one_that_found_it_broken(self):
        for name in standin.UD_ESSENTIALS:
            report = probe_rdma("probe/ud-*", "7.3-ud", {name: standin.switches()[name][1]})
            for skipped in NEED_WORKING_UD:
                self.assertRegex(report.having("skip")[f"probe/{skipped}"], f"see {name}$")

    def test_on_older_kernels_what_cannot_be_observed_is_listed_with_its_reason(self):
        self.check_all("6.12", standin.switches_together()[1])
        self.check_all("6.17", {})
