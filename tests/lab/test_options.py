# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A wrong option ends in one message, before any guest boots."""

import re

import pytest

from manalab import cli


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("", "required: COMMAND"),
        ("fly", "invalid choice: 'fly'"),
        ("run", "name a command"),
        ("run --", "name a command"),
        ("run --fast -- true", "unrecognized arguments: --fast"),
        ("run --kernel 5.4 -- true", "'5.4' is older than 6.12"),
        ("run --kernel 6.17.13 -- true", "'6.17.13' is not a series of Linux"),
        ("run --kernel latest -- true", "'latest' is not a series of Linux"),
        ("run --provider theirs -- true", "--provider: invalid choice"),
        ("libdir --rdma-core 44.0", "--rdma-core: '44.0' is none of 56.1, 65.0, a source tree"),
        ("run --timeout 0 -- true", "'0' is not a positive number"),
        ("run --timeout nan -- true", "'nan' is not a positive number"),
        ("run --timeout soon -- true", "'soon' is not a positive number"),
        ("run --memory 1 -- true", "'1' is not a number from 512"),
        ("run --env NAME -- true", "'NAME' is not NAME=VALUE"),
        ("run --package=a;b -- true", "'a;b' is not the name of a Debian package"),
        ("run --package=kernel:5.4 -- true", "is not the name of a Debian package"),
        ("run --set colour=blue -- true", "colour"),
        ("run --loss 101 -- true", "loss"),
        ("test nothing", "'nothing' is neither a pytest file nor one of"),
        ("lint /dev/null", "is no file or folder of the checkout"),
    ],
)
def test_a_wrong_option_is_named(lab, arguments, words):
    run = lab(*arguments.split()).finish()
    assert (run.status, run.stdout) == (2, b"")
    assert words in run.message
    run.assert_nothing_is_left()


def test_a_wrong_variable_is_named(lab):
    run = lab("run", "true", env={"LAB_PATIENCE": "long"}).finish()
    assert run.status == 2
    assert run.message.startswith("LAB_PATIENCE is 'long'")


def test_a_capture_that_cannot_be_written_is_named(lab):
    run = lab("run", "--pcap", "missing/wire.pcap", "true").finish()
    assert run.status == 125
    assert "missing/wire.pcap" in run.message


def test_help_names_every_command_and_the_guests_options(lab):
    text = lab("--help").finish().stdout.decode()
    for module in cli.COMMANDS:
        assert re.search(rf"^ +{module.__name__.rpartition('.')[2]} ", text, re.MULTILINE)
    for option in ("--kernel", "--rdma-core", "--provider", "--timeout", "--pcap", "--loss"):
        assert option in text
