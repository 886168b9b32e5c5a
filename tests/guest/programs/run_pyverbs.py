# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs the pyverbs suite that Debian installs, and prints each test's outcome on a line.

It takes the suite's own options, such as --dev, and then any beginnings of test names,
which may be shell patterns.
NO_COLLECTOR=1 turns Python's garbage collector off, which stock does not survive.
"""

import gc
import gzip
import importlib
import os
import sys
import tempfile
import unittest
from fnmatch import fnmatchcase
from pathlib import Path

INSTALLED = Path("/usr/share/doc/rdma-core/tests")


def unpack(directory):
    directory.mkdir()
    for file in INSTALLED.glob("*.py*"):
        text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        (directory / file.name.removesuffix(".gz")).write_bytes(text)


def name_of(test):
    return test.id().removeprefix("tests.")


def flattened(suite):
    for each in suite:
        yield from flattened(each) if isinstance(each, unittest.TestSuite) else [each]


def outcome_of(test):
    result = unittest.TestResult()
    test.run(result)
    for verdict, cases in (("error", result.errors), ("fail", result.failures)):
        for _, traceback in cases:
            print(name_of(test), traceback, file=sys.stderr)
            return verdict, traceback.splitlines()[-1]
    return ("skip", result.skipped[0][1]) if result.skipped else ("pass", "")


def main():
    # A test that skips half way leaves its objects to the collector, which frees them in any order.
    if os.environ.get("NO_COLLECTOR"):
        gc.disable()
    with tempfile.TemporaryDirectory() as scratch:
        unpack(Path(scratch, "tests"))
        sys.path[:0] = [scratch, f"{scratch}/tests"]
        sys.dont_write_bytecode = True
        importlib.import_module("args_parser").parser.parse_args()
        suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module("tests"))
        for test in flattened(suite):
            if any(fnmatchcase(name_of(test), f"{start}*") for start in sys.argv[1:] or [""]):
                print("outcome", name_of(test), *outcome_of(test), flush=True)
    if not gc.isenabled():
        os._exit(0)  # The interpreter would collect as it ends.


main()
