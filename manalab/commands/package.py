# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Build the .deb and .rpm files, and print their paths.

They are built in Debian 13, for its rdma-core 56.1. Documentation/installing.md tells how to build
them for another distribution.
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
