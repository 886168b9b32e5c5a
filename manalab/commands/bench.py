# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Measure what posting and polling cost, beside stock 65.0.

It runs on this machine, over the in-process model, and prints Markdown tables.
Documentation/performance.md has the method.
"""

import argparse
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .. import cmake, paths
from ..benchmark import chart, rows
from ..benchmark.measure import LINE_BYTES, PAGE_BYTES, Bench, Figures
from ..benchmark.rows import Row
from ..errors import UsageError
from ..steps import say

TURNS = 40
TURNS_AMONG_MANY_QPS = 12  # each takes some tenths of a second
ROUNDS_PER_TURN = 300
COMPARED = (*rows.CLASSIC, *rows.SEPARATE)
ON_BOTH = (*COMPARED, *rows.RELAYED, *rows.COLD)
TIMED = (*ON_BOTH, *rows.BEYOND, *rows.FLOORS)
COUNTED = (*COMPARED, *rows.COLD_FEW, *rows.BEYOND, *rows.FLOORS, *rows.CROWDED)


@dataclass
class Results:
    bench: Bench
    chosen: Sequence[Row]
    nanoseconds: Figures = field(default_factory=dict)
    instructions: Figures = field(default_factory=dict)
    doorbells: Figures = field(default_factory=dict)

    def among(self, group: Sequence[Row]) -> list[Row]:
        return [row for row in group if row in self.chosen]

    def time(self, row: Row) -> None:
        """In a process of its own, so that no other row has trained the branch predictor."""
        if row in self.chosen:
            figure = self.bench.nanoseconds([row], ROUNDS_PER_TURN)[row.name]
            self.nanoseconds[row.name] = min(figure, self.nanoseconds.get(row.name, figure))

    def count(self) -> None:
        if counted := self.among(COUNTED):
            profiles = self.bench.profiles(counted)
            self.instructions = {name: profile.instructions for name, profile in profiles.items()}
            self.doorbells = self.bench.doorbells(counted)

    def time_cell(self, row: Row) -> str:
        return f"{self.nanoseconds[row.name]:.1f}"

    def cells(self, row: Row) -> list[str]:
        instructions, doorbells = self.instructions[row.name], self.doorbells[row.name]
        return [self.time_cell(row), f"{instructions:.0f}", f"{doorbells:.2g}"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default = paths.BUILD / "performance.svg"
    parser.add_argument(
        "--chart", type=Path, default=default, metavar="FILE", help="where to draw the chart (SVG)"
    )
    parser.add_argument(
        "--only",
        metavar="PATTERN",
        help="measure only the rows whose whole names match this regular expression, "
        "such as 'write|cold-.*-128qp', and draw no chart",
    )


def choose_rows(pattern: str) -> list[Row]:
    try:
        chosen = [row for row in TIMED if re.fullmatch(pattern, row.name)]
    except re.error as error:
        raise UsageError(f"{pattern!r} is no regular expression: {error}") from None
    if not chosen:
        names = " ".join(row.name for row in TIMED)
        raise UsageError(f"no row matches {pattern!r}. The rows are: {names}")
    return chosen


def _print_table(head: Sequence[str], body: Sequence[Sequence[str]]) -> None:
    if not body:
        return
    widths = [max(map(len, column)) for column in zip(head, *body)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    for first, *rest in (head, rule, *body):
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        print("| " + " | ".join(cells) + " |")
    print()


def _ratio(row: Row, ours: Results, stock: Results) -> float:
    return stock.nanoseconds[row.name] / ours.nanoseconds[row.name]


def _print_mean(what: str, group: Sequence[Row], ours: Results, stock: Results) -> None:
    if len(ours.among(group)) == len(group):
        mean = statistics.geometric_mean(_ratio(row, ours, stock) for row in group)
        print(f"Geometric mean of {what}: {mean:.2f}\n")


def _print_warm(ours: Results, stock: Results) -> None:
    body = [
        [row.title, *ours.cells(row), *stock.cells(row), f"{_ratio(row, ours, stock):.2f}"]
        for row in ours.among(COMPARED)
    ]
    head = ["ns", "Instr.", "Doorbells"]
    _print_table(["Per work request", *head, "Stock ns", *head[1:], "Ratio"], body)
    _print_mean(f"the first {len(rows.CLASSIC)} ratios", rows.CLASSIC, ours, stock)
    beyond = [[row.title, *ours.cells(row)] for row in ours.among(rows.BEYOND)]
    floors = [[row.title, *ours.cells(row)[:2], ""] for row in ours.among(rows.FLOORS)]
    _print_table(["Per work request, libmana alone", *head], beyond + floors)


def _times(row: Row, ours: Results, stock: Results) -> list[str]:
    return [row.title, ours.time_cell(row), stock.time_cell(row), f"{_ratio(row, ours, stock):.2f}"]


def _print_relayed_and_cold(ours: Results, stock: Results) -> None:
    head = ["ns", "Stock ns", "Ratio"]
    relayed = [_times(row, ours, stock) for row in ours.among(rows.RELAYED)]
    _print_table(["Per work request", *head], relayed)
    cold = [
        [*_times(row, ours, stock), ours.time_cell(rows.COLD_FLOORS[row])]
        for row in ours.among(rows.COLD)
    ]
    _print_table(["Per work request, cold", *head, "Floor ns"], cold)
    _print_mean("the cold ratios with 128 QPs", rows.COLD_FEW, ours, stock)
    _print_mean("the cold ratios with 4,096 QPs", rows.COLD_MANY, ours, stock)


def _print_touched(ours: Results, stock: Results) -> None:
    if not (cold := ours.among(rows.COLD_FEW)):
        return
    floors = [rows.COLD_FLOORS[row] for row in cold]
    columns = [[f"{ours.instructions[row.name]:.0f}" for row in cold]]
    for bench, group in (ours.bench, cold), (stock.bench, cold), (ours.bench, floors):
        for block_bytes in LINE_BYTES, PAGE_BYTES:
            columns.append([f"{count:.1f}" for count in bench.touched(group, block_bytes).values()])
    head = ["Instr.", "Lines", "Pages", "Stock lines", "Pages", "Floor lines", "Pages"]
    body = [[row.title, *cells] for row, *cells in zip(cold, *columns)]
    _print_table(["Per work request, cold", *head], body)


def _print_growth_and_memory(ours: Results, stock: Results) -> None:
    growth = [
        [one.title, *(f"{ours.instructions[row.name]:.0f}" for row in (one, many))]
        for one, many in zip(rows.GROWING, rows.CROWDED)
    ]
    _print_table(["Instructions per request", "1 QP", "6,400 QPs"], growth)
    lives = [ours.bench.lives(qps) for qps in rows.CROWDS]
    _print_table(
        ["Instructions per QP", *(f"{qps:,} QPs" for qps in rows.CROWDS)],
        [[row.title, *(f"{life[row.name]:.0f}" for life in lives)] for row in rows.LIFE],
    )
    footprints = ours.bench.footprint(), stock.bench.footprint()
    objects = {"context-bytes": "A context", "qp-bytes": "An RC QP, 256 sends and 256 receives"}
    memory = [
        [title, *(f"{footprint[name] / 1024:.1f}" for footprint in footprints)]
        for name, title in objects.items()
    ]
    _print_table(["Memory, KiB", "libmana", "Stock"], memory)


def main(arguments: argparse.Namespace) -> int:
    whole = arguments.only is None
    timed = list(TIMED) if whole else choose_rows(arguments.only)
    if rows.TWO_CORES in timed and cmake.cores() < 2:
        say(f"skipping the row {rows.TWO_CORES.name}: this process may use only one core")
        timed.remove(rows.TWO_CORES)
    floors = {row: floor for row, floor in rows.COLD_FLOORS.items() if row in timed}
    ours = Results(Bench("ours"), [*timed, *floors.values(), *(rows.CROWDED if whole else ())])
    stock = Results(Bench("stock"), ours.among(ON_BOTH))

    say("timing the two providers in turn")
    for turn in range(TURNS):
        for row in timed:
            if turn < TURNS_AMONG_MANY_QPS or row not in rows.COLD_MANY:
                ours.time(row)
                stock.time(row)
                if row in floors:
                    ours.time(floors[row])
    say("counting instructions, doorbells and cache lines")
    ours.count()
    stock.count()

    _print_warm(ours, stock)
    _print_relayed_and_cold(ours, stock)
    _print_touched(ours, stock)
    if whole:
        _print_growth_and_memory(ours, stock)
        arguments.chart.write_text(chart.draw(rows.CLASSIC, ours.nanoseconds, stock.nanoseconds))
        say(f"the chart is in {arguments.chart}")
    return 0
