# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The costs that are counts, and so the same on every run. No test here looks at a time."""

import re

import pytest

from manalab import cmake
from manalab.benchmark import chart, rows
from manalab.benchmark.measure import LINE_BYTES, Bench
from manalab.commands.bench import choose_rows
from manalab.errors import UsageError

EVERY_PATH = (*rows.CLASSIC, *rows.SEPARATE, *rows.BEYOND)


@pytest.fixture(scope="module")
def ours():
    return Bench("ours")


@pytest.fixture(scope="module")
def stock():
    return Bench("stock")


@pytest.fixture(scope="module")
def profiles(ours):
    return ours.profiles([*EVERY_PATH, *rows.CROWDED])


@pytest.fixture(scope="module")
def footprint(ours):
    return ours.footprint()


def test_no_row_rings_more_doorbells_than_stock(ours, stock):
    compared = (*rows.CLASSIC, *rows.SEPARATE, *rows.COLD_FEW, rows.ONE_CORE)
    rung, rung_by_stock = ours.doorbells(compared), stock.doorbells(compared)
    assert rung["request-reply"] >= 2
    assert [row.name for row in compared if rung[row.name] > rung_by_stock[row.name]] == []


def test_no_row_takes_more_instructions_than_with_stock(profiles, stock):
    compared = (*rows.CLASSIC, *rows.SEPARATE)
    of_stock = stock.profiles(compared)
    for row in compared:
        assert profiles[row.name].instructions < of_stock[row.name].instructions, row.name


def test_a_chain_rings_once_and_once_more_for_each_read(ours):
    rung = ours.doorbells(EVERY_PATH)
    chains = [rung[name] * 32 for name in ("write-32", "ex-write-32", "recv-32", "read-32")]
    assert chains == pytest.approx([1, 1, 1, 33], abs=0.01)


def slow_calls_in(profile):
    """The stand-in for the kernel answers ioctl() and write() with no system call."""
    slow = re.compile("alloc|memalign|free$|^ioctl$|^write$")
    return set(filter(slow.search, profile.functions))


def test_a_profile_shows_the_allocations_and_system_calls_of_a_set_up(ours):
    [profile] = ours.profiles(rows.CLASSIC[:1], within="rig_open").values()
    assert slow_calls_in(profile) >= {"calloc", "ioctl"} and profile.system_calls


def test_the_fast_path_allocates_nothing_and_makes_no_system_call(profiles):
    for row in EVERY_PATH:
        profile = profiles[row.name]
        assert "measured_part" in profile.functions
        assert (slow_calls_in(profile), profile.system_calls) == (set(), 0)


def test_a_request_costs_about_the_same_among_6400_qps(profiles):
    for one, many in zip(rows.GROWING, rows.CROWDED):
        if one.name != "empty":
            ratio = profiles[many.name].instructions / profiles[one.name].instructions
            assert ratio <= 1.2, one.name


def test_an_empty_poll_at_most_doubles_its_cost_for_a_hundred_times_the_qps(profiles):
    """It looks at each ring of the CQ, and each further ring is larger than those before."""
    assert profiles["empty-6400qp"].instructions <= 2 * profiles["empty-64qp"].instructions


@pytest.mark.parametrize("plain", ["reposted", "reposted-16"])
def test_a_receive_through_an_srq_costs_at_most_twice_a_plain_one(profiles, plain):
    assert profiles[f"srq-{plain}"].instructions <= 2 * profiles[plain].instructions


def test_a_raw_send_takes_at_most_200_instructions(profiles):
    assert profiles["raw-send"].instructions <= 200


def test_a_ud_post_costs_at_most_one_and_a_half_rc_sends(profiles):
    assert profiles["ud-send"].instructions <= 1.5 * profiles["send"].instructions


def test_a_cold_request_touches_fewer_lines_than_with_stock(ours, stock):
    floors = [rows.COLD_FLOORS[row] for row in rows.COLD_FEW]
    lines = ours.touched([*rows.COLD_FEW, *floors], LINE_BYTES)
    lines_of_stock = stock.touched(rows.COLD_FEW, LINE_BYTES)
    for row, floor in zip(rows.COLD_FEW, floors):
        assert lines[floor.name] == pytest.approx(3, abs=0.1)
        assert lines[floor.name] <= lines[row.name] < lines_of_stock[row.name], row.name


def test_the_rows_that_are_only_timed_complete_every_request(ours):
    """The program checks each completion, and fails at a wrong one."""
    assert list(ours.nanoseconds(rows.COLD_MANY, rounds=1)) == [row.name for row in rows.COLD_MANY]
    ran = ours.nanoseconds([rows.TWO_CORES], rounds=1)
    assert bool(ran) == (cmake.cores() > 1)


def test_a_pattern_chooses_rows_by_their_whole_names():
    assert [row.name for row in choose_rows("write|cold-recv.*")] == [
        "write",
        "cold-recv-128qp",
        "cold-recv-4096qp",
    ]
    for pattern, complaint in ("writ", "The rows are: write send"), ("(", "no regular expression"):
        with pytest.raises(UsageError, match=complaint):
            choose_rows(pattern)


@pytest.mark.long
def test_create_err_and_destroy_cost_about_the_same_among_ten_times_as_many_qps(ours):
    few, many = map(ours.lives, rows.CROWDS)
    assert list(few) == [row.name for row in rows.LIFE]
    for name in few:
        assert 0 < max(few[name], many[name]) <= 1.2 * min(few[name], many[name]), name


def test_a_context_and_a_qp_stay_small(footprint):
    assert 4096 < footprint["context-bytes"] <= 16 * 1024
    assert 40 * 1024 < footprint["qp-bytes"] <= 56 * 1024


def test_unrelated_qps_share_no_lock_and_no_written_line(footprint):
    assert footprint["shared-lines"] == 0


def test_the_chart_labels_each_row_with_its_ratio():
    drawn = chart.draw([rows.Row("a", "A <row>")], {"a": 2.0}, {"a": 7.0})
    assert "A &lt;row&gt;" in drawn and "2.0 ns (3.5x)" in drawn
