# SPDX-License-Identifier: BSD-2-Clause
"""The aggregator alone, beside copying the samples out and counting them in user space."""

import os
from pathlib import Path

from harness.tools import Tools

from figures import heading, row, spread

RECORDINGS = ("skx-lbr32-user", "skl-lbr32-kernel-user", "snb-lbr16-callchain-3.4",
              "power10-bhrb-regs")


def bench_aggregating(tools: Tools, recordings: Path) -> None:
    program = Path(os.environ["BRPROF_BUILD"], "tests/bench/aggregate")
    heading("Aggregating a sample, in ns", "no callers", "2 callers", "ring buffer")
    for name in RECORDINGS:
        lines = tools.check(program, recordings / f"{name}.data").stdout.splitlines()
        row(name, *map(spread, zip(*(map(float, line.split()) for line in lines))))
