# SPDX-License-Identifier: BSD-2-Clause
"""Prints figures: the median, and in brackets the lowest and the highest."""

import math
import os
import statistics
from collections.abc import Iterable

MB = 10**6
LABEL_WIDTH = 34
CELL_WIDTH = 25


def number(value: float) -> str:
    """Three significant digits, or all of those before the point."""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(3, max(0, digits))}f}"


def spread(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return f"{number(statistics.median(ordered))} ({number(ordered[0])} to {number(ordered[-1])})"


def row(label: str, *cells: str | float) -> None:
    texts = (cell if isinstance(cell, str) else number(cell) for cell in cells)
    print(f"{label:{LABEL_WIDTH}}", *(f"{text:{CELL_WIDTH}}" for text in texts), flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n\n{title} (load average {os.getloadavg()[0]:.1f})")
    row("", *columns)
