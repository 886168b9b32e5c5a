# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The suite passes on libmana however the hardware turns out to behave."""

import unittest

import standin
from selftest_report import CASES_ONLY, SRQS_OFF, SUITE_BREAKS, check_ours

# An adapter that lacks one of these parts of UD rightly fails the cases that use it.
UD_ABILITIES = (*standin.UD_ESSENTIALS, "ud-immediate", "ud-sges")


class SuiteCase(unittest.TestCase):
    def check(self, kernel, rows):
        for row in rows:
            settings = {name: choice for name, choice in row.items() if name not in UD_ABILITIES}
            with self.subTest(kernel=kernel, settings=settings):
                report = standin.selftest(CASES_ONLY, kernel=kernel, settings=settings,
                                          tolerate=SUITE_BREAKS)
                check_ours(report, kernel, settings)


class SwitchesTogether(SuiteCase):
    def test_the_suite_passes_under_every_choice_on_7_3_with_ud(self):
        self.check("7.3-ud", standin.switches_together())

    def test_the_suite_passes_under_every_choice_on_6_12(self):
        # Fewer rounds, as most switches are about error CQEs, which this kernel never asks for.
        rows = standin.switches_together()
        self.check("6.12", [rows[0], rows[2], rows[-1]])

    def test_the_suite_passes_on_6_17_and_7_3(self):
        self.check("6.17", [{}])
        self.check("7.3", [{}])

    def test_the_cases_of_srqs_say_how_to_turn_them_on(self):
        report = standin.selftest("srq/*", "unsupported/an_srq_*", srqs=False)
        self.assertEqual(set(report.having("skip").values()), {SRQS_OFF})
        self.assertEqual(list(report.having("pass")),
                         ["unsupported/an_srq_is_created_exactly_if_advertised"])


class EachSwitchAlone(SuiteCase):
    def test_the_suite_passes_on_7_2(self):
        self.check("7.2", [{}])

    def test_the_suite_passes_under_each_choice_alone(self):
        for kernel in "7.3-ud", "6.12", "6.17":
            self.check(kernel, standin.each_switch_alone())
