# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""./lab test counts each test function once, and no failure gets lost."""

import subprocess
import sys

import pytest

from manalab.paths import CHECKOUT
from manalab.testing import reports
from manalab.testing.tally import Verdict

PASSED, FAILED, SKIPPED = Verdict.PASSED, Verdict.FAILED, Verdict.SKIPPED

# Runs `first`, and then `second` once for each word, which says how that run ends.
PROGRAM = r"""
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <cmocka.h>
static const char *word;
#define ON(ending) if (!strcmp(word, ending))
static void first(void **state) {}
static void second(void **state)
{
    ON("fail") fail();
    ON("skip") skip();
    ON("crash") abort();
}
static int tear_down(void **state) { ON("teardown") fail(); return 0; }
int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first), cmocka_unit_test_teardown(second, tear_down) };
    int failed = 0;
    while ((word = *++argv)) {
        ON("leak") return 23;
        ON("absent") return 77;
        failed |= cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failed;
}
"""
CASES = """
import unittest
class Cases(unittest.TestCase):
    def test_good(self): pass
    def test_skipped(self): self.skipTest("the reason")
    def test_partly_bad(self):
        for number in (0, 1, 0):
            with self.subTest(number): self.assertFalse(number)
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    program = tmp_path_factory.mktemp("cmocka") / "program"
    command = ["gcc", "-xc", "-", "-o", program, "-lcmocka"]
    subprocess.run(command, input=PROGRAM, text=True, check=True, timeout=300)
    return program


def count_with_ctest(directory, commands):
    """Gives each command an entry, named entry0 and so on, as runs of one program."""
    names = [f"entry{number}" for number in range(len(commands))]
    (directory / "CTestTestfile.cmake").write_text("".join(
        f"add_test({name} {command})\nset_tests_properties({name} PROPERTIES SKIP_RETURN_CODE 77"
        " ENVIRONMENT CMOCKA_MESSAGE_OUTPUT=SUBUNIT)\n"
        for name, command in zip(names, commands)
    ))
    report = directory / "report.xml"
    subprocess.run(["ctest", *reports.ctest_options(report)], cwd=directory, timeout=300)
    return reports.from_ctest(report, dict.fromkeys(names, "p")).verdicts


@pytest.mark.parametrize(
    "runs, second",
    [
        (["pass " * 500, "pass"], PASSED),
        (["skip", "skip"], SKIPPED),
        (["skip pass", "skip"], PASSED),
        (["pass fail pass"], FAILED),
        (["fail", "pass"], FAILED),
        (["pass teardown"], FAILED),
        (["pass " * 500 + "crash", "pass"], FAILED),
    ],
)
def test_a_cmocka_function_counts_once_and_fails_if_any_run_does(tmp_path, program, runs, second):
    verdicts = count_with_ctest(tmp_path, [f'"{program}" {words}' for words in runs])
    assert verdicts == {"p: first": PASSED, "p: second": second}


@pytest.mark.parametrize(
    "words, verdicts",
    [
        ("", {"entry0": PASSED}),
        ("absent", {"entry0": SKIPPED}),
        ("pass leak", {"entry0": FAILED, "p: first": PASSED, "p: second": PASSED}),
    ],
)
def test_an_ending_that_no_function_explains_is_the_programs(tmp_path, program, words, verdicts):
    assert count_with_ctest(tmp_path, [f'"{program}" {words}']) == verdicts


def test_a_program_that_is_missing_has_failed(tmp_path):
    assert count_with_ctest(tmp_path, ["./missing"]) == {"entry0": FAILED}


def test_a_unittest_method_counts_once(tmp_path):
    (tmp_path / "cases.py").write_text(CASES)
    command = f'"{sys.executable}" "{CHECKOUT}/tests/run_cases.py" "{tmp_path}" cases'
    verdicts = count_with_ctest(tmp_path, [command])
    assert {name.rpartition(".test_")[2]: each for name, each in verdicts.items()} == {
        "good": PASSED, "skipped": SKIPPED, "partly_bad": FAILED,
    }


MIXED = """
import os, pytest
@pytest.fixture
def bad_teardown():
    yield
    raise OSError
@pytest.mark.parametrize("run", range(3))
def test_good(run): pass
@pytest.mark.parametrize("run", range(3))
def test_bad_once(run): assert run != 1
def test_bad_twice(bad_teardown): assert False
def test_bad_afterwards(bad_teardown): pass
def test_skipped(): pytest.skip("the reason")
@pytest.mark.long
def test_long(): pass
"""


@pytest.mark.parametrize(
    "options, closing, status",
    [
        ("mixed.py", "1 passed, 3 failed, 1 skipped", 1),
        ("mixed.py --all", "2 passed, 3 failed, 1 skipped", 1),
        ("mixed.py ./mixed.py", "1 passed, 3 failed, 1 skipped", 1),
        ("mixed.py -k good", "1 passed, 0 failed", 0),
        ("mixed.py -k none_such", "0 passed, 0 failed", 1),
        ("mixed.py crash.py", "1 passed, 4 failed, 1 skipped", 1),
    ],
)
def test_the_closing_line_merges_the_parts(lab, tmp_path, options, closing, status):
    (tmp_path / "mixed.py").write_text(MIXED)
    (tmp_path / "crash.py").write_text("import os\ndef test_crash(): os._exit(9)")
    run = lab("test", *options.split()).finish()
    assert (run.stdout.decode().splitlines()[-1], run.status) == (closing, status)
