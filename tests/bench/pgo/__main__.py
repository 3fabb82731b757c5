# SPDX-License-Identifier: BSD-2-Clause
"""Measures what the optimizers gain from brprof's profiles, in taken branches and in CPU time.

Usage: python3 -m bench.pgo BRPROF [PROGRAM | OPTIMIZER | time]...
"""

import sys
from pathlib import Path

from harness.conda import has_conda
from harness.guests.host import run_tool
from harness.optimize.callgrind import CALLGRIND, Counts, read_counts
from .programs import PROGRAMS
from .run_time import LARGE_PROGRAMS, compare_run_times
from .steps import Steps
from .variants import OPTIMIZERS


def count(steps: Steps, binary: Path) -> Counts:
    return read_counts(steps.run("callgrind", *CALLGRIND, "--callgrind-out-file=OUT",
                                 steps.strip(binary, "--strip-debug"), *steps.program.count))


def compare(steps: Steps, optimizer: str) -> None:
    builds = dict(OPTIMIZERS[optimizer](steps))
    counts = {name: count(steps, binary) for name, binary in builds.items()}
    if len({run_tool(binary, *steps.program.count) for binary in builds.values()}) > 1:
        raise ValueError("the builds give different results")
    plain = counts["plain -O2"].taken
    best = "instrumented" if "instrumented" in counts else "brprof"

    print(f"\n{steps.program.name + ', ' + optimizer:24}{'taken':>12}{'change':>8}"
          f"{'of ' + best:>17}{'instructions':>14}")
    for name, counted in counts.items():
        print(f"  {name:22}{counted.taken:12,}{counted.taken / plain - 1:8.1%}"
              f"{(plain - counted.taken) / (plain - counts[best].taken):17.1%}"
              f"{counted.instructions:14,}", flush=True)


def chosen(choices: list[str], all_of_a_kind: list[str], names: tuple[str, ...]) -> list[str]:
    """All the choices, unless the names include one of their kind."""
    if not set(names) & set(all_of_a_kind):
        return choices
    return [name for name in names if name in choices]


def main(brprof: str, *names: str) -> None:
    programs, parts = list(PROGRAMS | LARGE_PROGRAMS), [*OPTIMIZERS, "time"]
    if set(names) - {*programs, *parts}:
        sys.exit(f"choose from: {' '.join(programs + parts)}")

    for program in chosen(list(PROGRAMS), programs, names):
        for optimizer in chosen(list(OPTIMIZERS), parts, names):
            if optimizer == "gcc-16" and not has_conda():
                print(f"\n{program}, {optimizer}: skipped, as micromamba is not installed")
            else:
                compare(Steps(PROGRAMS[program](), Path(brprof).resolve()), optimizer)

    if chosen(["time"], parts, names):
        for program in chosen(list(LARGE_PROGRAMS), programs, names):
            compare_run_times(Steps(LARGE_PROGRAMS[program](), Path(brprof).resolve()))


if __name__ == "__main__":
    main(*sys.argv[1:])
