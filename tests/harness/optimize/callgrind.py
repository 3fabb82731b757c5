# SPDX-License-Identifier: BSD-2-Clause
"""Exact counts of a run, from callgrind."""

from dataclasses import dataclass
from pathlib import Path

CALLGRIND = ("valgrind", "-q", "--tool=callgrind", "--collect-jumps=yes", "--dump-instr=yes",
             "--dump-line=no", "--compress-pos=no", "--skip-plt=no")


@dataclass(frozen=True)
class Counts:
    taken: int  # jumps and calls; callgrind does not count returns
    instructions: int


def read_counts(path: Path) -> Counts:
    """The repeats of a string instruction look like jumps to itself."""
    lines = path.read_text().splitlines()
    taken = 0
    for line, source in zip(lines, lines[1:]):
        kind, _, rest = line.partition("=")
        if kind in ("jump", "jcnd", "calls") and rest.split()[1] != source.split()[0]:
            taken += int(rest.split()[0].split("/")[0])
    return Counts(taken, next(int(line.split()[1]) for line in lines if line.startswith("totals:")))
