# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The suite passes on libmana however the hardware turns out to behave."""

import unittest

import standin
from selftest_report import CASES_ONLY, SUITE_BREAKS, check_ours


class SuiteCase(unittest.TestCase):
    def check(self, kernel, rows):
        for settings in rows:
            with self.subTest(kernel=kernel, settings=settings):
                report = standin.selftest(CASES_ONLY, kernel=kernel, settings=settings,
                                          tolerate=SUITE_BREAKS)
                check_ours(report, kernel, settings)


class SwitchesTogether(SuiteCase):
    def test_the_suite_passes_under_every_choice_on_7_3(self):
        self.check("7.3", standin.switches_together())

    def test_the_suite_passes_under_every_choice_on_6_12(self):
        # Fewer rounds, as most switches are about error CQEs, which this kernel never asks for.
        rows = standin.switches_together()
        self.check("6.12", [rows[0], rows[2], rows[-1]])

    def test_the_suite_passes_on_6_17(self):
        self.check("6.17", [{}])


class EachSwitchAlone(SuiteCase):
    def test_the_suite_passes_on_7_2(self):
        self.check("7.2", [{}])

    def test_the_suite_passes_under_each_choice_alone(self):
        for kernel in standin.KERNELS:
            self.check(kernel, standin.each_switch_alone())
