# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Measure what posting and polling cost, beside stock 65.0.

It runs on this machine, over the in-process model, and prints Markdown tables.
Documentation/performance.md has the method.
"""

import argparse
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .. import paths
from ..benchmark import chart, rows
from ..benchmark.measure import Bench, Figures
from ..benchmark.rows import Row
from ..steps import say

TURNS = 40
ROUNDS_PER_TURN = 300
COMPARED = (*rows.CLASSIC, *rows.SEPARATE)
TIMED = (*COMPARED, *rows.BEYOND, *rows.FLOORS)


@dataclass
class Results:
    bench: Bench
    chosen: Sequence[Row]
    nanoseconds: Figures = field(default_factory=dict)
    instructions: Figures = field(default_factory=dict)
    doorbells: Figures = field(default_factory=dict)

    def time(self, row: Row) -> None:
        """In a process of its own, so that no other row has trained the branch predictor."""
        if row in self.chosen:
            figure = self.bench.nanoseconds([row], ROUNDS_PER_TURN)[row.name]
            self.nanoseconds[row.name] = min(figure, self.nanoseconds.get(row.name, figure))

    def count(self, *more: Row) -> None:
        profiles = self.bench.profiles([*self.chosen, *more])
        self.instructions = {name: profile.instructions for name, profile in profiles.items()}
        self.doorbells = self.bench.doorbells(self.chosen)

    def cells(self, row: Row) -> list[str]:
        name = row.name
        return [
            f"{self.nanoseconds[name]:.1f}",
            f"{self.instructions[name]:.0f}",
            f"{self.doorbells[name]:.2g}",
        ]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default = paths.BUILD / "performance.svg"
    parser.add_argument(
        "--chart", type=Path, default=default, metavar="FILE", help="where to draw the chart (SVG)"
    )


def _print_table(head: Sequence[str], body: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(head, *body)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    for first, *rest in (head, rule, *body):
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        print("| " + " | ".join(cells) + " |")
    print()


def _print_comparison(ours: Results, stock: Results) -> None:
    ratios = {row: stock.nanoseconds[row.name] / ours.nanoseconds[row.name] for row in COMPARED}
    body = [
        [row.title, *ours.cells(row), *stock.cells(row), f"{ratios[row]:.2f}"] for row in COMPARED
    ]
    head = ["ns", "Instr.", "Doorbells"]
    _print_table(["Per work request", *head, "Stock ns", *head[1:], "Ratio"], body)
    mean = statistics.geometric_mean(ratios[row] for row in rows.CLASSIC)
    print(f"Geometric mean of the first {len(rows.CLASSIC)} ratios: {mean:.2f}\n")
    beyond = [[row.title, *ours.cells(row)] for row in rows.BEYOND]
    floors = [[row.title, *ours.cells(row)[:2], ""] for row in rows.FLOORS]
    _print_table(["Per work request, libmana alone", *head], beyond + floors)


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
    ours, stock = Results(Bench("ours"), TIMED), Results(Bench("stock"), COMPARED)
    say("timing the two providers in turn")
    for row in TIMED * TURNS:
        ours.time(row)
        stock.time(row)
    say("counting instructions and doorbells")
    ours.count(*rows.CROWDED)
    stock.count()

    _print_comparison(ours, stock)
    _print_growth_and_memory(ours, stock)
    arguments.chart.write_text(chart.draw(rows.CLASSIC, ours.nanoseconds, stock.nanoseconds))
    say(f"the chart is in {arguments.chart}")
    return 0
