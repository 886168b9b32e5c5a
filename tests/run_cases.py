# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""run_cases.py FOLDER NAME...: runs unittest cases, and reports in subunit, as cmocka does."""

import sys
import unittest
from pathlib import Path


def run(case, folder):
    name = f"{folder.name}/{case.id()}"
    print(f"test: {name}", flush=True)
    result = unittest.TestResult()
    unittest.TestSuite([case]).run(result)
    if not result.wasSuccessful():
        print(f"failure: {name} [")
        for part, traceback in result.errors + result.failures:
            print(part, traceback, sep="\n")
        print("]")
    elif result.skipped:
        print(f"skip: {name} [\n{result.skipped[0][1]}\n]")
    else:
        print(f"success: {name}")
    return result.wasSuccessful()


def cases_of(suite):
    for member in suite:
        yield from cases_of(member) if isinstance(member, unittest.TestSuite) else [member]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    sys.path.insert(0, str(folder))
    cases = cases_of(unittest.defaultTestLoader.loadTestsFromNames(sys.argv[2:]))
    passes = [run(case, folder) for case in cases]
    sys.exit(not (passes and all(passes)))
