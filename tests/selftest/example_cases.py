# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The examples do what their first lines say."""

import unittest

import standin
from example_output import check_raw_rss


class Examples(unittest.TestCase):
    def test_rc_echo_gives_back_its_message(self):
        for kernel in standin.KERNELS:
            for message in ("", "two words", "x" * 256):
                result = standin.run("rc_echo", "mana_0", "1", message, kernel=kernel)
                self.assertEqual((result.returncode, result.stdout), (0, f"echo: {message}\n"),
                                 result.stderr)

    def test_raw_rss_spreads_flows_by_their_toeplitz_hash(self):
        result = standin.run("raw_rss", "manae_0", standin.MACS[0], "manae_1", standin.MACS[1])
        self.assertEqual(result.returncode, 0, result.stderr)
        check_raw_rss(result.stdout)

    def test_wrong_arguments_get_a_message(self):
        for command in (["rc_echo"], ["rc_echo", "mana_0", "one", "hello"],
                        ["rc_echo", "mana_0", "1", "x" * 257], ["raw_rss", "a", "b", "c", "d"]):
            result = standin.run(*command)
            self.assertEqual(result.returncode, 2)
            self.assertRegex(result.stderr, "usage|no GID index")
