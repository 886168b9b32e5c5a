# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""./lab test counts the cases that ran, and no failure gets lost."""

from xml.sax.saxutils import escape

import pytest

from manalab.testing import tally
from manalab.testing.tally import Tally

TWO_GOOD = "[ RUN      ] a\n[       OK ] a\n[ RUN      ] b\n[       OK ] b\n[  PASSED  ] 2\n"
ONE_BAD = "[ RUN      ] c\n[  ERROR   ] --- 1 != 2\n[  FAILED  ] c\n[  FAILED  ] 1\n[  FAILED  ] c"
ONE_SKIP = "[ RUN      ] d\n[  SKIPPED ] d\n[  SKIPPED ] 1 test(s)\n[  SKIPPED ] d\n"


@pytest.mark.parametrize(
    "status, child, output, expected",
    [
        ("run", "", TWO_GOOD, Tally(2)),
        ("run", "", TWO_GOOD + ONE_SKIP, Tally(2, 0, 1)),
        ("fail", "<failure/>", TWO_GOOD + ONE_BAD, Tally(2, 1)),
        ("fail", "<failure/>", TWO_GOOD + "[ RUN      ] e\nSegmentation fault", Tally(2, 1)),
        ("fail", "<failure/>", TWO_GOOD + "ERROR: LeakSanitizer", Tally(2, 1)),
        ("run", "", "7 passed, 0 failed, 2 skipped\n", Tally(7, 0, 2)),
        ("run", "", "anything else", Tally(1)),
        ("notrun", '<skipped message="SKIP_RETURN_CODE=77"/>', "", Tally(0, 0, 1)),
        ("notrun", '<skipped message="Unable to find executable"/>', "", Tally(0, 1)),
    ],
    ids=range(9),
)
def test_a_ctest_program_counts_as_its_cases(tmp_path, status, child, output, expected):
    report = tmp_path / "ctest.xml"
    case = f'<testcase status="{status}">{child}<system-out>{escape(output)}</system-out>'
    report.write_text(f"<testsuite>{case}</testcase></testsuite>")
    assert tally.from_ctest(report) == expected


MIXED = """
import os, pytest
@pytest.fixture
def bad_teardown():
    yield
    raise OSError
def test_good(): pass
def test_bad_twice(bad_teardown): assert False
def test_bad_afterwards(bad_teardown): pass
def test_skipped(): pytest.skip("the reason")
@pytest.mark.long
def test_long(): pass
"""


@pytest.mark.parametrize(
    "options, closing, status",
    [
        ("mixed.py", "1 passed, 2 failed, 1 skipped", 1),
        ("mixed.py --all", "2 passed, 2 failed, 1 skipped", 1),
        ("mixed.py -k good", "1 passed, 0 failed", 0),
        ("mixed.py -k none_such", "0 passed, 0 failed", 1),
        ("mixed.py crash.py", "1 passed, 3 failed, 1 skipped", 1),
    ],
)
def test_the_closing_line_sums_the_parts(lab, tmp_path, options, closing, status):
    (tmp_path / "mixed.py").write_text(MIXED)
    (tmp_path / "crash.py").write_text("import os\ndef test_crash(): os._exit(9)")
    run = lab("test", *options.split()).finish()
    assert (run.stdout.decode().splitlines()[-1], run.status) == (closing, status)
