# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Reads what `mana-selftest --verbose` prints, and knows what libmana must give."""

import re

NO_ERROR_CQES = "the device writes no error CQEs: requests are flushed once QP_FATAL is read"
NO_LATE_ARM = "the device ignores a late arm: a flush wakes no sleeper"
NO_SECOND_PSN_ARM = (
    "the device ignores a second PSN arm: unsignaled sends that arrived may be flushed"
)
NO_UC = "UC QPs are not supported"
NO_UD = "UD QPs are not supported"
NO_ACCESS_FLAGS = "this kernel does not pass a QP's access flags to the device"

# The referee's rules that are broken on purpose: by bad lkeys, by a CQ that is left unrung, and by
# a descriptor with one of its two vport fields empty.
SUITE_BREAKS = ("memory-key",)
PROBES_BREAK = ("memory-key", "cq-unrung")
ETHERNET_PROBES_BREAK = ("bad-wqe",)

KERNEL_LACKS = {
    "6.12": {NO_UD, NO_UC, NO_ACCESS_FLAGS, NO_ERROR_CQES},
    "6.17": {NO_UD, NO_UC, NO_ACCESS_FLAGS},
    "6.18": {NO_UD, NO_UC},
    "7.2": {NO_UD, NO_UC},
    "7.3": {NO_UD},
    "7.3-ud": set(),
}

SRQS_OFF = "SRQs are off: MANA_SRQ=1 turns them on"
WITH_SRQS = {"MANA_SRQ": "1"}

CASES_ONLY = "[!p]*"

ASSUMPTIONS = ("loopback", "max-rd-atomic", "fence", "acknowledged-psn-arm", "arm-behind-producer")


class Report:
    def __init__(self, text):
        self.text = text
        lines = re.findall(r"^(pass|weaker|skip|FAIL|seen) +([^:\n]+)(?:: (.*))?$", text, re.M)
        self.steps = {name: (verdict, detail) for verdict, name, detail in lines}
        self.provider = re.search(r"^provider (\S+)$", text, re.M)[1]
        totals = re.search(r"^(\d+) passed, (\d+) failed, (\d+) skipped\n\Z", text, re.M)
        assert totals, text
        counted = [("pass", "weaker", "seen"), ("FAIL",), ("skip",)]
        assert [int(n) for n in totals.groups()] == [len(self.having(*v)) for v in counted], text

    def having(self, *verdicts):
        return {name: step[1] for name, step in self.steps.items() if step[0] in verdicts}

    def cases(self):
        return {name: step for name, step in self.steps.items() if not name.startswith("probe/")}

    def seen(self):
        return {name.removeprefix("probe/"): word for name, word in self.having("seen").items()}


def check_ours(report, kernel, settings=None):
    """Nothing failed, and only what the device lacks was skipped or weakened."""
    settings = settings or {}
    assert report.provider.startswith("libmana.so.1.100."), report.provider
    assert not report.having("FAIL"), report.having("FAIL")

    weaker = set()
    if NO_ERROR_CQES in KERNEL_LACKS[kernel] or settings.get("error-cqes") == "off":
        weaker.add(NO_ERROR_CQES)
    if settings.get("backward-cq-arm") == "ignored":
        weaker.add(NO_LATE_ARM)
    if settings.get("second-psn-arm") == "ignored":
        weaker.add(NO_SECOND_PSN_ARM)
    assert set(report.having("weaker").values()) == weaker, report.having("weaker")

    skips = {detail for verdict, detail in report.cases().values() if verdict == "skip"}
    assert skips == KERNEL_LACKS[kernel] - {NO_ERROR_CQES}, skips
