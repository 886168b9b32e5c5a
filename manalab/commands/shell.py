# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Open an interactive shell in a guest.

Leaving the shell powers the guest off. Without a terminal, it reads its commands from the input.
"""

import argparse
import os

from .. import options, session


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_nodes(parser)
    options.add_guest(parser)


def main(arguments: argparse.Namespace) -> int:
    return session.run(arguments, ["bash"], terminal=os.isatty(0))
