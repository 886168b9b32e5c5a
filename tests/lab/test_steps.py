# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A long step shows its progress, has a deadline, and quotes the cause of its failure."""

import pytest

from manalab import paths, steps
from manalab.errors import LabError
from manalab.steps import Step


@pytest.fixture(autouse=True)
def private_logs(monkeypatch, tmp_path):
    monkeypatch.setattr(paths, "LOGS", tmp_path)


def test_a_slow_step_shows_its_latest_line(monkeypatch, tmp_path):
    monkeypatch.setattr(steps, "PROGRESS_SECONDS", 0.01)
    monkeypatch.setattr(steps, "DEADLINE_SECONDS", 300)
    shown = tmp_path / "shown"

    def say(message):
        if message.endswith(": half way"):
            shown.write_text(message)

    monkeypatch.setattr(steps, "say", say)
    script = 'echo begun; echo half way; until [ -e "$1" ]; do sleep 0.01; done'
    Step("digging", quiet=True).run(["sh", "-c", script, "sh", shown])
    assert shown.read_text().startswith("digging (")


def test_a_step_that_hangs_is_ended(monkeypatch):
    monkeypatch.setattr(steps, "PROGRESS_SECONDS", 0.01)
    monkeypatch.setattr(steps, "DEADLINE_SECONDS", 0.1)
    with pytest.raises(LabError, match="digging did not end"):
        Step("digging").run(["sleep", "1000"])


def test_a_failure_quotes_the_first_error_and_not_the_last_lines():
    with pytest.raises(LabError) as failure:
        Step("digging").run(["sh", "-c", "seq 50; echo 'a.c:1: error: rock'; seq 50; exit 3"])
    summary, first_quoted = str(failure.value).splitlines()[:2]
    assert summary.startswith("digging failed: a command exited with status 3")
    assert first_quoted.strip() == "a.c:1: error: rock"
