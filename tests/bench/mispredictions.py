# SPDX-License-Identifier: BSD-2-Clause
"""Holds estimated mispredictions against a simulated predictor, and against run times."""

import argparse
import json
import os
import subprocess
from contextlib import closing
from dataclasses import astuple, dataclass
from itertools import combinations
from pathlib import Path
from statistics import mean

from harness.accuracy import BRPROF, STRINGS, record_traces
from harness.lookahead import workloads
from harness.paths import BUILD
from harness.patterns import Patterns
from harness.tools import Tools, public_directory

SIMULATOR = BUILD / "tests/bench/simulator"
TOP = 10
# Each of these has one branch on its data, in the same loop, so their run times can be compared.
TIMED_PATTERNS = ("sorted", "period_4", "period_64", "one_in_ten", "one_in_four", "coin")
# Two estimates that are closer than this claim no order.
SAME_RATE = 0.01

Site = tuple[str, int]


@dataclass
class Branch:
    rate: float
    share: float
    executions: int = 0


@dataclass
class Ranking:
    branches: dict[Site, Branch]
    rate: float = 0

    def top(self) -> list[Site]:
        return sorted(self.branches, key=lambda site: -self.branches[site].share)[:TOP]

    def at(self, site: Site) -> Branch:
        return self.branches.get(site, Branch(0, 0))


@dataclass
class Score:
    overlap: float
    found: float
    error: float
    false_alarms: float
    estimated_rate: float
    simulated_rate: float

    def line(self, name: str) -> str:
        return (f"{name:8} {self.overlap:7.0%} {self.found:13.1f} {100 * self.error:11.1f} "
                f"{self.false_alarms:12.1f} {self.estimated_rate:9.1%} {self.simulated_rate:9.1%}")


def simulate(workload: workloads.Workload, log: Path) -> None:
    subprocess.run(["valgrind", "-q", "--tool=simulator", f"--log-file={log}", *workload.command],
                   env={**workload.environment(STRINGS), "VALGRIND_LIB": str(SIMULATOR)},
                   stdout=subprocess.DEVNULL, check=True)


def read_simulated(log: Path) -> Ranking:
    rows = [line.split(maxsplit=4)[1:] for line in log.read_text().splitlines()
            if line.startswith("branch ")]
    counts = {(os.path.realpath(file), int(offset)): (int(executions), int(misses))
              for executions, misses, offset, file in rows}
    all_misses = sum(misses for _, misses in counts.values())
    return Ranking({site: Branch(misses / executions, misses / all_misses, executions)
                    for site, (executions, misses) in counts.items()})


def read_estimated(profile: Path) -> Ranking:
    report = json.loads(subprocess.check_output(
        [BRPROF, "report", "-i", profile, "--json", "-v", "mispredictions", "-n", str(10**6)]))
    branches = {}
    for row in report["views"]["mispredictions"]["rows"]:
        place = row["from"]
        site = os.path.realpath(place.get("file", "")), int(place.get("offset", "0"), 16)
        branches[site] = Branch(row["misprediction_rate"], row["share"])
    return Ranking(branches, report["estimates"]["misprediction_rate"])


def score(estimated: Ranking, simulated: Ranking) -> Score:
    """A false alarm is rated at 5% or more, and at over four times its simulated rate."""
    rates = [(estimated.at(site).rate, simulated.at(site).rate) for site in estimated.top()]
    # The overall estimate is of the branches that traces took, so the other is held to the same.
    same = [simulated.at(site) for site in estimated.branches]
    overall = sum(each.rate * each.executions for each in same) / sum(
        each.executions for each in same)
    return Score(
        sum(min(branch.share, simulated.at(site).share)
            for site, branch in estimated.branches.items()),
        len(set(estimated.top()) & set(simulated.top())),
        mean(abs(guess - rate) for guess, rate in rates),
        sum(guess >= 0.05 and guess > 4 * rate for guess, rate in rates),
        estimated.rate, overall)


def measure(name: str, folder: Path, scale: float, traces: int) -> Score:
    workload = workloads.prepare(name, folder, scale)
    record_traces(workload, folder / f"{name}.brprof", traces)
    simulate(workload, folder / f"{name}.log")
    return score(read_estimated(folder / f"{name}.brprof"), read_simulated(folder / f"{name}.log"))


def compare_with_simulation(names: list[str], folder: Path, scale: float, traces: int) -> None:
    print("program  overlap top ten found their error false alarms estimated simulated")
    scores = []
    for name in names:
        scores.append(measure(name, folder, scale, traces))
        print(scores[-1].line(name), flush=True)
    means: list[float] = [mean(column) for column in zip(*map(astuple, scores))]
    print(Score(*means).line("mean"))


def compare_with_run_times(tools: Tools) -> None:
    patterns = Patterns(tools)
    rows = patterns.estimates("-i", patterns.record(500, *TIMED_PATTERNS))
    rates = {name: rows[name]["misprediction_rate"] for name in TIMED_PATTERNS}
    lines = tools.check(patterns.program, 500, *TIMED_PATTERNS).stdout.splitlines()
    times = {name: float(time) for name, time in map(str.split, lines)}

    print("pattern     estimated ns an iteration")
    for name in sorted(rates, key=rates.__getitem__):
        print(f"{name:11} {rates[name]:9.1%} {times[name]:15.2f}")
    agreements = [(rates[a] < rates[b]) == (times[a] < times[b])
                  for a, b in combinations(rates, 2) if abs(rates[a] - rates[b]) >= SAME_RATE]
    print(f"of {len(agreements)} pairs whose estimates differ, {sum(agreements)} run in that order")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=6000)
    parser.add_argument("--scale", type=float, default=0.2, help="the size of the programs' inputs")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave profiles and logs")
    parser.add_argument("programs", nargs="*", default=workloads.ACCURACY)
    options = parser.parse_args()

    with public_directory() as folder, closing(Tools(BUILD, folder)) as tools:
        compare_with_simulation(options.programs, options.keep or folder, options.scale,
                                options.traces)
        compare_with_run_times(tools)


if __name__ == "__main__":
    main()
