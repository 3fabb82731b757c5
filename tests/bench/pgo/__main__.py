# SPDX-License-Identifier: BSD-2-Clause
"""Measures what each optimizer gains from brprof's profiles.

Usage: python3 -m bench.pgo BRPROF [PROGRAM | OPTIMIZER]...
"""

import os
import statistics
import sys
import time
from pathlib import Path

from harness.guests.host import run_tool
from harness.optimize.callgrind import CALLGRIND, Counts, read_counts
from .programs import PROGRAMS
from .steps import Steps
from .variants import OPTIMIZERS

TIMED_RUNS = int(os.environ.get("RUNS", 9))


def count(steps: Steps, binary: Path) -> Counts:
    return read_counts(steps.run("callgrind", *CALLGRIND, "--callgrind-out-file=OUT",
                                 steps.strip(binary, "--strip-debug"), *steps.program.count))


def time_in_turns(binaries: list[Path], arguments: list[str]) -> list[list[float]]:
    """Every build must print the same."""
    seconds: list[list[float]] = [[] for _ in binaries]
    outputs = set()
    for _ in range(TIMED_RUNS):
        for times, binary in zip(seconds, binaries):
            start = time.perf_counter()
            outputs.add(run_tool(binary, *arguments))
            times.append(time.perf_counter() - start)
    if len(outputs) > 1:
        raise ValueError("the builds give different results")
    return seconds


def compare(steps: Steps, optimizer: str) -> None:
    builds = dict(OPTIMIZERS[optimizer](steps))
    counts = {name: count(steps, binary) for name, binary in builds.items()}
    seconds = time_in_turns(list(builds.values()), steps.program.time)
    plain = counts["plain -O2"].taken
    best = "instrumented" if "instrumented" in counts else "brprof"

    print(f"\n{steps.program.name + ', ' + optimizer:24}{'taken':>12}{'change':>8}"
          f"{'of ' + best:>17}{'instructions':>14}  seconds: median (least-most)")
    for (name, counted), times in zip(counts.items(), seconds):
        spread = times and f"{statistics.median(times):.3f} ({min(times):.3f}-{max(times):.3f})"
        print(f"  {name:22}{counted.taken:12,}{counted.taken / plain - 1:8.1%}"
              f"{(plain - counted.taken) / (plain - counts[best].taken):17.1%}"
              f"{counted.instructions:14,}  {spread or 'not timed'}", flush=True)


def main(brprof: str, *names: str) -> None:
    if set(names) - set(PROGRAMS) - set(OPTIMIZERS):
        sys.exit(f"choose from: {' '.join([*PROGRAMS, *OPTIMIZERS])}")
    for program in [name for name in names if name in PROGRAMS] or list(PROGRAMS):
        steps = Steps(PROGRAMS[program](), Path(brprof).resolve())
        for optimizer in [name for name in names if name in OPTIMIZERS] or list(OPTIMIZERS):
            compare(steps, optimizer)


if __name__ == "__main__":
    main(*sys.argv[1:])
