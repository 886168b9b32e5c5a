# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Documentation/conformance.md says what the suite gives on ours, on stock and on rxe."""

import re
from pathlib import Path

import pytest

from tests.selftest.selftest_report import CASES_ONLY, SUITE_BREAKS, Report, check_ours

PAGE = Path(__file__).resolve().parents[2] / "Documentation/conformance.md"
WORDS = {"pass": "pass", "FAIL": "**fail**", "skip": "skip"}
# Stock miscounts a long chain, posts an overlong message, and trusts a CQE from before a RESET.
STOCK_BREAKS = (*SUITE_BREAKS, "wqe-count", "bad-wqe", "bad-trailer")


def run_suite(guest, device, timeout, *patterns, **stack):
    command = [guest.built("mana-selftest"), "-v", "-d", device, "-t", timeout]
    result = guest.run([*command, *(patterns or [CASES_ONLY])], timeout=1800, check=False,
                       trace=False, **stack)
    return Report(result.stdout)


def section(title):
    return re.search(rf"^## {title}\n(.*?)(?=^## |\Z)", PAGE.read_text(), re.M | re.S)[1]


def table_in(title):
    return "\n".join(line for line in section(title).splitlines() if line.startswith("|"))


def rxe_faults():
    return set(re.findall(r"`(\w+/[\w.]+)`", section("Where rxe fails")))


def render(heading, rows):
    lines = [[heading, "libmana", "Stock", "rxe"], ["---"] * 4, *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def totals_table(reports):
    def counts(report, prefix):
        verdicts = [step[0] for name, step in report.steps.items() if name.startswith(prefix)]
        return " / ".join(str(verdicts.count(verdict)) for verdict in WORDS)

    topics = dict.fromkeys(name.split("/")[0] for name in reports[0].steps)
    rows = [[f"`{topic}`", *(counts(each, f"{topic}/") for each in reports)] for topic in topics]
    return render("Topic", [*rows, ["All", *(counts(report, "") for report in reports)]])


def failures_table(reports):
    return render("Case", [
        [f"`{name}`", *(WORDS[report.steps[name][0]] for report in reports)]
        for name in reports[0].steps if name in reports[1].having("FAIL")
    ])


def test_rxe_passes_every_case_but_for_its_listed_faults(guest):
    guest.add_rxe()
    cases = guest.run([guest.built("mana-selftest"), "--list", CASES_ONLY]).stdout.split()
    assert rxe_faults() < set(cases)
    report = run_suite(guest, "rxe_0", 120, *(name for name in cases if name not in rxe_faults()))
    assert report.provider.startswith("librxe")
    assert not report.having("FAIL", "weaker")
    assert table_in("Results").endswith(
        f"| {len(report.having('pass'))} / {len(rxe_faults())} / {len(report.having('skip'))} |")


@pytest.mark.long
@pytest.mark.guest(allow=STOCK_BREAKS)
def test_the_tables_are_what_the_three_providers_give(guest):
    ours = run_suite(guest, "mana_0", 120)
    check_ours(ours, "7.3")
    assert {report.split(": ")[2] for report in guest.take_reports()} <= set(SUITE_BREAKS)
    # Each completion that never comes costs half a deadline, so these two get a shorter one.
    stock = run_suite(guest, "mana_0", 10, provider="stock", rdma_core="65.0")
    assert stock.provider == "libmana.so.1.0.65.0"
    guest.add_rxe()
    rxe = run_suite(guest, "rxe_0", 10)

    tables = totals_table([ours, stock, rxe]), failures_table([ours, stock, rxe])
    print(stock.text, rxe.text, *tables, sep="\n\n")
    assert rxe.having("FAIL").keys() == rxe_faults()
    assert (table_in("Results"), table_in("Where stock fails")) == tables
