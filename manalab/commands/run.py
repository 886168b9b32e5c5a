# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Run a command in a guest.

Its arguments, input, output and exit status pass through unchanged. It runs as root in the working
directory, which it may write to.
"""

import argparse

from .. import options, session
from ..errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND [ARGUMENT...]"
    options.add_guest(parser)
    parser.add_argument("argv", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def main(arguments: argparse.Namespace) -> int:
    argv = arguments.argv[1:] if arguments.argv[:1] == ["--"] else arguments.argv
    if not argv:
        raise UsageError("name a command to run: ./lab run -- ibv_devinfo")
    return session.run(arguments, argv)
