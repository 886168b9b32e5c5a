# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The conformance suite gives on rxe and on stock what conformance_peers.toml says."""

import tomllib
from pathlib import Path

import pytest

from manalab import paths
from manalab.contents import UD_KERNEL
from tests.selftest.selftest_report import CASES_ONLY, SUITE_BREAKS, WITH_SRQS, Report, check_ours

EXPECTED = tomllib.loads(Path(__file__).with_name("conformance_peers.toml").read_text())
# Stock miscounts a long chain, posts an overlong message, and trusts a CQE from before a RESET.
STOCK_BREAKS = (*SUITE_BREAKS, "wqe-count", "bad-wqe", "bad-trailer")


def run_suite(guest, device, timeout, *patterns, **stack):
    command = [guest.built("mana-selftest"), "-v", "-d", device, "-t", timeout]
    result = guest.run([*command, *(patterns or [CASES_ONLY])], timeout=1800, check=False,
                       trace=False, env=WITH_SRQS, **stack)
    return Report(result.stdout)


def check_peer(report, peer, fails):
    assert sorted(report.having("FAIL")) == sorted(fails), report.text
    assert len(report.having("pass")) >= EXPECTED[peer]["least_passes"], report.having("skip")


def totals_table(reports):
    """As Documentation/conformance.md has it."""

    def row(title, prefix):
        counts = (
            " / ".join(
                str(sum(name.startswith(prefix) for name in report.having(verdict)))
                for verdict in ("pass", "FAIL", "skip")
            )
            for report in reports
        )
        return [title, *counts]

    topics = dict.fromkeys(name.split("/")[0] for name in reports[0].steps)
    rows = [
        ["Topic", "libmana", "Stock", "rxe"], ["---"] * 4,
        *(row(f"`{topic}`", f"{topic}/") for topic in topics), row("All", ""),
    ]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in rows)


def test_rxe_passes_every_case_but_for_its_listed_faults(guest):
    guest.add_rxe()
    cases = guest.run([guest.built("mana-selftest"), "--list", CASES_ONLY]).stdout.split()
    assert {name for peer in EXPECTED.values() for name in peer["fails"]} < set(cases)
    sound = [name for name in cases if name not in EXPECTED["rxe"]["fails"]]
    report = run_suite(guest, "rxe_0", 120, *sound)
    assert report.provider.startswith("librxe")
    assert not report.having("weaker")
    check_peer(report, "rxe", fails=[])


@pytest.mark.long
@pytest.mark.guest(allow=STOCK_BREAKS, kernel=UD_KERNEL)
def test_stock_and_rxe_fail_exactly_their_listed_cases(guest):
    ours = run_suite(guest, "mana_0", 120)
    check_ours(ours, UD_KERNEL)
    assert {report.split(": ")[2] for report in guest.take_reports()} <= set(SUITE_BREAKS)
    # Each completion that never comes costs half a deadline, so these two get a shorter one.
    stock = run_suite(guest, "mana_0", 10, provider="stock", rdma_core="65.0")
    assert stock.provider == "libmana.so.1.0.65.0"
    guest.add_rxe()
    rxe = run_suite(guest, "rxe_0", 10)

    (paths.BUILD / "conformance.md").write_text(totals_table([ours, stock, rxe]))
    check_peer(stock, "stock", EXPECTED["stock"]["fails"])
    check_peer(rxe, "rxe", EXPECTED["rxe"]["fails"])
