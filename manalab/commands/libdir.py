# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Build the libraries for host programs, and print their directory.

It has libibverbs.so.1, libmana.so.1 and libmana-rdmav*.so, built in Release. The headers are in
../include.
"""

import argparse

from .. import options, stack


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_stack(parser)


def main(arguments: argparse.Namespace) -> int:
    print(stack.libdir(options.stack(arguments)))
    return 0
