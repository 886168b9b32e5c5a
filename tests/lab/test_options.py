# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A wrong option ends in one message, before any guest boots."""

import ctypes
import os
import re

import pytest

from manalab import cli

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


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
        ("run --nodes 0 -- true", "'0' is not a number from 1 to 8"),
        ("run --nodes 9 -- true", "'9' is not a number from 1 to 8"),
        ("run --nodes 2 --rxe -- true", "cannot be used with --nodes"),
        ("run --nodes 3 --set 3:max-cqs=9 -- true", "names adapter 3, but the last is 2"),
        ("run --module=../x -- true", "'../x' is not the name of a kernel module"),
        ("run --native --nodes 2 -- true", "--nodes needs a guest"),
        ("run --native --kernel 6.18 -- true", "--native stands in for Linux 7.3, 7.3-ud, 7.2"),
        ("run --native --set colour=blue -- true", "colour"),
        ("test nothing", "'nothing' is neither a pytest file nor one of"),
        ("lint /dev/null", "is no file or folder of the checkout"),
    ],
)
def test_a_wrong_option_is_named(lab, arguments, words):
    run = lab(*arguments.split()).finish()
    assert (run.status, run.stdout) == (2, b"")
    assert words in run.message
    run.assert_nothing_is_left()


def test_a_wrong_setting_is_refused_before_the_libraries_or_the_tree_are_made(lab, tmp_path):
    (tmp_path / "source/libibverbs").mkdir(parents=True)
    (tmp_path / "source/libibverbs/driver.h").touch()
    run = lab("run", "--rdma-core=source", "--kernel=9.9", "--set=colour=blue", "true").finish()
    assert run.status == 2
    assert "there is no setting 'colour'" in run.message


def test_a_checkout_that_cannot_be_written_gets_advice(lab, fresh_checkout):
    def give_up_overriding_permissions():
        if os.geteuid() == 0:
            assert ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) == 0

    fresh_checkout.chmod(0o555)
    run = lab("run", "true", checkout=fresh_checkout, preexec_fn=give_up_overriding_permissions)
    assert run.finish().status == 125
    assert "which you cannot write to" in run.message
    assert f"cp -r {fresh_checkout} " in run.message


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
