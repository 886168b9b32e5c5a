# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Show ibv_devinfo, DPDK forwarding and RDMA traffic in a guest.

The programs are Debian's, and the output is their own.
"""

import argparse

from .. import contents, machine, options, session


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_guest(parser)
    parser.set_defaults(timeout=600, nodes=None)


def main(arguments: argparse.Namespace) -> int:
    script = ["bash", f"{machine.SCRIPTS}/demo.sh"]
    return session.run(arguments, script, packages=contents.CORE, forward_input=False)
