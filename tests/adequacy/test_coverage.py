# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""How much of the provider the quick native tests run. The report is build/coverage.txt."""

import json
from collections import Counter
from pathlib import Path

import pytest
from substitute import Substitute

from manalab import paths
from manalab.steps import Step

LEAST_PERCENT = 95


def count_runs(provider):
    """Sums over the copies of a line, of which an inline function has many."""
    notes = sorted((provider.directory / "providers/mana").rglob("*.gcno"))
    runs = Counter()
    for unit in Step("counting").output(["gcov", "--json-format", "--stdout", *notes]).splitlines():
        for file in json.loads(unit)["files"]:
            source = Path(file["file"]).resolve()
            if source.is_relative_to(provider.sources):
                for line in file["lines"]:
                    runs[source, line["line_number"]] += line["count"]
    return runs


@pytest.mark.long
def test_coverage_of_the_providers_lines(tmp_path, capsys):
    provider = Substitute(tmp_path.resolve(), "address", "-DMANA_COVERAGE=ON")
    assert not provider.first_failure()
    runs = count_runs(provider)
    assert {source for source, _ in runs} >= set(provider.sources.rglob("*.c"))

    missed = [
        f"{source.relative_to(provider.sources)}:{number}: "
        + source.read_text().splitlines()[number - 1].strip()
        for (source, number), count in sorted(runs.items())
        if not count
    ]
    percent = 100 * (1 - len(missed) / len(runs))
    summary = f"{len(runs) - len(missed)} of {len(runs)} lines ran: {percent:.1f}%"
    report = [f"{summary}. These did not:", *missed, ""]
    (paths.BUILD / "coverage.txt").write_text("\n".join(report))
    with capsys.disabled():
        print(f"\n{summary}")
    assert percent >= LEAST_PERCENT
