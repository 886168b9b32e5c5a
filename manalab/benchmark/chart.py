# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Draws the times of the two providers as pairs of bars, in SVG."""

from collections.abc import Sequence
from html import escape

from .measure import Figures
from .rows import Row

WIDTH, LEFT, BARS, TOP, PITCH, BAR = 800, 270, 420, 50, 32, 12
STOCK, OURS = "#a8b0b8", "#0b62c4"


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def _bar(x: float, y: float, width: float, colour: str, label: str) -> str:
    shape = f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR}" fill="{colour}"/>'
    return shape + _text(x + width + 5, y + BAR - 2, label)


def draw(rows: Sequence[Row], ours: Figures, stock: Figures) -> str:
    scale = BARS / max(max(ours[row.name], stock[row.name]) for row in rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
        f'height="{TOP + PITCH * len(rows)}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(10, 18, "CPU time for one work request, on the software model: shorter is better"),
        _bar(LEFT, 27, BAR, STOCK, "stock 65.0"),
        _bar(LEFT + 110, 27, BAR, OURS, "libmana"),
    ]
    for number, row in enumerate(rows):
        y, slow, fast = TOP + PITCH * number, stock[row.name], ours[row.name]
        parts += [
            _text(LEFT - 8, y + BAR + 4, row.title, "end"),
            _bar(LEFT, y, slow * scale, STOCK, f"{slow:.1f} ns"),
            _bar(LEFT, y + BAR + 1, fast * scale, OURS, f"{fast:.1f} ns ({slow / fast:.1f}x)"),
        ]
    return "\n".join([*parts, "</svg>\n"])
