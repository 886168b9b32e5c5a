# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rdma-core's whole pyverbs suite, as Debian installs it, held against pyverbs_gaps.toml."""

import re
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from manalab.contents import UD_KERNEL

HERE = Path(__file__).resolve().parent
GAPS = tomllib.loads((HERE / "pyverbs_gaps.toml").read_text())["gap"]
PAGE = HERE.parents[1] / "Documentation/compatibility.md"
UD_PAGE = HERE.parents[1] / "Documentation/ud.md"
# The others only skip, which takes most of the suite's time.
MODULES_THAT_APPLY = (
    "test_addr", "test_cq", "test_device", "test_fork", "test_mr", "test_parent_domain", "test_pd",
    "test_qp", "test_rdmacm", "test_relaxed_ordering",
)
OWN_RUNNER = """
cd "$(mktemp -d)" && cp -r /usr/share/doc/rdma-core/tests . && gunzip tests/*.gz
echo 4 >/proc/sys/vm/nr_hugepages
trap 'echo 0 >/proc/sys/vm/nr_hugepages' EXIT
python3 tests/run_tests.py --dev mana_0 --gid 1
"""
# Two tests of re-registration receive into a buffer by its old key, on purpose.
with_stale_keys = pytest.mark.guest(allow=("memory-key",))


def gaps_of(test, gaps):
    return [gap for gap in gaps if any(fnmatchcase(test, pattern) for pattern in gap["tests"])]


def surprises(outcomes, device, gaps):
    found = []
    for test, outcome in outcomes.items():
        expected = [gap[device] for gap in gaps_of(test, gaps)] or ["pass"]
        if len(expected) > 1:
            found.append(f"{test} has several reasons")
        elif not re.match(expected[0], outcome):
            found.append(f"{test}: {outcome}")
    return found


def run_suite(guest, *arguments, **env):
    command = ["python3", HERE / "programs/run_pyverbs.py", *arguments]
    if guest.provider == "stock":
        env["NO_COLLECTOR"] = "1"
    result = guest.run(command, timeout=1200, env=env)
    assert result.provider == guest.provider
    return dict(re.findall(r"(?m)^outcome (\S+) (.*?) *$", result.stdout))


def run_on_both_devices(guest, *names):
    guest.run("echo 4 >/proc/sys/vm/nr_hugepages")
    try:
        rnic = run_suite(guest, "--dev", "mana_0", "--gid", 1, *names)
    finally:
        guest.run("echo 0 >/proc/sys/vm/nr_hugepages")
    guest.take_netdev_down(0)
    again = [test for test in rnic if any("ethernet" in gap for gap in gaps_of(test, GAPS))]
    ethernet = run_suite(guest, "--dev", "manae_0", *again)
    assert list(ethernet) == again
    return rnic, ethernet


def passes(outcomes):
    return list(outcomes.values()).count("pass")


@pytest.mark.parametrize("outcomes, surprised", [
    ({"other": "pass", "listed": "skip no UD"}, False),
    ({"other": "skip no UD"}, True),
    ({"other": "fail"}, True),
    ({"listed": "pass"}, True),
    ({"listed": "error no UD"}, True),
])
def test_only_the_listed_outcome_is_no_surprise(outcomes, surprised):
    assert bool(surprises(outcomes, "rnic", [{"tests": ["list*"], "rnic": "skip"}])) == surprised


def run_without_surprises(guest, *names):
    rnic, ethernet = run_on_both_devices(guest, *names)
    assert surprises(rnic, "rnic", GAPS) + surprises(ethernet, "ethernet", GAPS) == []
    return rnic, ethernet


def test_the_tests_of_pds_and_cqs_pass_but_for_those_listed(guest):
    outcomes = run_suite(guest, "--dev", "mana_0", "--gid", 1, "test_pd.", "test_cq.")
    assert passes(outcomes) and surprises(outcomes, "rnic", GAPS) == []


@pytest.mark.long
def test_traffic_through_an_srq_passes_once_srqs_are_on(guest):
    names = (
        "test_srq.SrqTestCase.test_rc_srq_traffic",
        "test_parent_domain.ParentDomainTrafficTest.test_mem_align_srq_excq_rc_traffic",
    )
    outcomes = run_suite(guest, "--dev", "mana_0", "--gid", 1, *names, MANA_SRQ="1")
    assert outcomes == dict.fromkeys(names, "pass")


@pytest.mark.long
@pytest.mark.guest(kernel=UD_KERNEL)
def test_the_tests_that_lack_only_ud_pass_on_the_patched_kernel(guest):
    gaps = [gap for gap in GAPS if "UD QP" in gap["reason"]]
    outcomes = run_suite(guest, "--dev", "mana_0", "--gid", 1,
                         *(pattern for gap in gaps for pattern in gap["tests"]))
    assert set(outcomes.values()) == {"pass"}, outcomes
    assert f"The {len(outcomes)} tests" in UD_PAGE.read_text()


@pytest.mark.long
@with_stale_keys
def test_the_modules_that_apply_pass_but_for_their_listed_tests(guest):
    rnic, _ = run_without_surprises(guest, *MODULES_THAT_APPLY)
    assert f"| libmana | {passes(rnic)} |" in PAGE.read_text()


@pytest.mark.long
@with_stale_keys
def test_every_test_passes_or_ends_for_its_listed_reason(guest):
    rnic, ethernet = run_without_surprises(guest)
    total = f"{passes(rnic) + passes(ethernet)} of {len(rnic)}"
    assert f"| libmana | {passes(rnic)} | {passes(ethernet)} | {total} |" in PAGE.read_text()
    for gap in GAPS:
        matches = [[test for test in rnic if fnmatchcase(test, each)] for each in gap["tests"]]
        assert all(matches), f"a pattern of {gap['tests']} names no test"
        assert f"| {len(set().union(*matches))} | {gap['reason']} |" in PAGE.read_text()


@pytest.mark.long
@with_stale_keys
def test_the_suites_own_runner_reaches_its_summary(guest):
    result = guest.run(OWN_RUNNER, timeout=1200, check=False)
    assert result.provider == guest.provider
    summary = re.search(
        r"\nRan (\d+) tests .*\n\nFAILED \(failures=(\d+), errors=(\d+), skipped=(\d+)\)\n",
        result.stderr)
    assert summary and result.status == 1, result.stderr[-2000:]
    ran, *others = map(int, summary.groups())
    assert f"| libmana | {ran - sum(others)} |" in PAGE.read_text()


@pytest.mark.long
@pytest.mark.guest(provider="stock", allow=("cq-index-ahead",))
def test_stock_passes_no_test_that_ours_does_not(guest):
    """Its count varies: it sometimes arms a CQ ahead, and two tests draw masks that it may lack."""
    rnic, ethernet = run_on_both_devices(guest)
    for device, outcomes in (("rnic", rnic), ("ethernet", ethernet)):
        passed = {test: outcome for test, outcome in outcomes.items() if outcome == "pass"}
        print(f"stock passes {len(passed)} on the {device} device")
        assert passed and surprises(passed, device, GAPS) == []
