# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Build the .deb and .rpm files and an archive, and print their paths.

They are built in Debian 13, and run on the libibverbs of rdma-core 45 to 56. The archive needs no
root, and has one script that tests a real adapter. Documentation/installing.md tells how to use
them, and how to build for another libibverbs.
"""

import argparse

from .. import packaging


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=packaging.FORMATS, help="build only this kind")


def main(arguments: argparse.Namespace) -> int:
    for kind in [arguments.format] if arguments.format else packaging.FORMATS:
        for package in packaging.build(kind):
            print(package, flush=True)
    return 0
