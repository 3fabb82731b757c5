# SPDX-License-Identifier: BSD-2-Clause
"""How near the costs that advise estimates are to what mending each planted problem saves.

Usage: python3 -m bench.advise BUILD [NAME...]
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.planted import PROBLEMS, WAITING_PROBLEMS, Problem, build_planted, build_scattered
from harness.profile import Json
from harness.workloads import output_of
from .figures import heading, row, spread

RECORDINGS = 3
PAIRS = 15

# A recorded run spends half of its time on the problem, and half on other work.
RECORDED_MILLISECONDS = 700
TIMED_MILLISECONDS = 25

# advise lists nothing that costs less.
LEAST_SAVING = 0.01


class Bench:
    def __init__(self, brprof: Path, folder: Path) -> None:
        self.brprof = brprof
        self.folder = folder
        self.profile = folder / "profile.brprof"

    def findings(self, *command: str | Path) -> list[Json]:
        subprocess.run([self.brprof, "record", "-o", self.profile, "--", *command], check=True,
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        found: list[Json] = json.loads(
            output_of(self.brprof, "advise", "--json", "-i", self.profile))["findings"]
        return found

    def loop(self, planted: Path, problem: Problem) -> None:
        def cost(name: str) -> float:
            found = self.findings(planted, f"{name}={RECORDED_MILLISECONDS}",
                                  f"other_work={RECORDED_MILLISECONDS}")
            return sum(float(each["cost"]) for each in found if each["kind"] != "layout")

        pair = [f"{name}={TIMED_MILLISECONDS}" for name in (problem.name, problem.mended)]
        times = [float(line.split()[1]) for line in output_of(planted, *pair * PAIRS).splitlines()]
        show(problem.name, [cost(problem.name) for _ in range(RECORDINGS)],
             [saved / 2 for saved in savings(times)], cost(problem.twin))

    def layout(self, name: str, *flags: str) -> None:
        """The twin is the optimized binary."""
        def cost(program: Path) -> float:
            found = self.findings(program, str(2 * RECORDED_MILLISECONDS))
            return sum(float(each["cost"]) for each in found if each["kind"] == "layout")

        program = build_scattered(self.folder / name, True, "-Wl,--emit-relocs", *flags)
        costs = [cost(program) for _ in range(RECORDINGS)]
        optimized = program.with_suffix(".bolt")
        subprocess.run([self.brprof, "optimize", program, "-o", optimized, "-i", self.profile],
                       check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        times = [float(output_of(each, str(2 * TIMED_MILLISECONDS)).split()[1])
                 for each in (program, optimized) * PAIRS]
        show(name, costs, savings(times), cost(optimized))


def savings(times: Sequence[float]) -> list[float]:
    """The times are of the problem and of its cure, in turns."""
    return [1 - after / before for before, after in zip(times[::2], times[1::2])]


def show(name: str, costs: Sequence[float], saved: Sequence[float], twin_cost: float) -> None:
    cost, saving = statistics.median(costs), statistics.median(saved)
    row(name, spread(100 * each for each in costs), spread(100 * each for each in saved),
        cost / saving if saving >= LEAST_SAVING else "-", 100 * twin_cost)


def main() -> None:
    names = sys.argv[2:]
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(sys.argv[1]) / "brprof", Path(folder))
        planted = build_planted(bench.folder)
        heading("Percent of CPU time", "estimated", "saved", "estimated / saved", "of the twin")
        for problem in PROBLEMS + WAITING_PROBLEMS:
            if problem.name in names or not names:
                bench.loop(planted, problem)
        if "layout" in names or not names:
            bench.layout("layout")
            bench.layout("large_layout", "-DMANY")


if __name__ == "__main__":
    main()
