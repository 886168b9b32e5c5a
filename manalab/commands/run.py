# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Run a command in a guest, on a cluster of them, or on the host.

Its arguments, input, output and exit status pass through unchanged. In a guest it runs as root in
the working directory, which it may write to.
"""

import argparse

from .. import native, options, session
from ..errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND [ARGUMENT...]"
    parser.add_argument("--native", action="store_true",
                        help="run on the host, with the model inside the program and no guest "
                        "(run only)")  # fmt: skip
    options.add_nodes(parser)
    options.add_guest(parser)
    parser.add_argument("argv", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def main(arguments: argparse.Namespace) -> int:
    argv = arguments.argv[1:] if arguments.argv[:1] == ["--"] else arguments.argv
    if not argv:
        raise UsageError("name a command to run: ./lab run -- ibv_devinfo")
    if arguments.native:
        return native.run(arguments, argv)
    return session.run(arguments, argv)
