# SPDX-License-Identifier: BSD-2-Clause
"""Print how long the BPF interpreter takes for a trace of each workload. It needs root."""

import argparse
import statistics
import tempfile
from pathlib import Path

from harness.lookahead import traces
from harness.lookahead import workloads

HEADING = (f"{'program':8} {'samples':>7} {'complete':>8} {'steps':>5} {'mean us':>7} "
           f"{'runs':>11} {'median':>6} {'p99':>6}  early stops")


def complete_times(run: list[traces.Trace]) -> list[float]:
    """In microseconds. Traces that stop early are cheaper, and would flatter the mean."""
    return [trace.nanoseconds / 1000 for trace in run if trace.stop == "complete"]


def report(name: str, runs: list[list[traces.Trace]], depth: int) -> float:
    every = [trace for run in runs for trace in run]
    times = complete_times(every)
    means = [statistics.mean(complete_times(run)) for run in runs]
    steps = statistics.mean(trace.steps for trace in every if trace.stop == "complete")
    print(f"{name:8} {len(every):7} {traces.share_reaching(every, depth):8.1%} {steps:5.0f} "
          f"{statistics.mean(times):7.1f} {min(means):5.1f}-{max(means):<5.1f} "
          f"{statistics.median(times):6.1f} {statistics.quantiles(times, n=100)[-1]:6.1f}  "
          f"{traces.early_stops(every)}", flush=True)
    return statistics.mean(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depth", type=int, default=128)
    parser.add_argument("--frequency", type=int, default=997)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("programs", nargs="*", default=list(workloads.ALL))
    options = parser.parse_args()

    print(HEADING)
    means = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in options.programs:
            workload = workloads.prepare(name, Path(folder))
            sampler = traces.Sampler(Path(folder))
            runs = [sampler.sample(workload, depth=options.depth, frequency=options.frequency)
                    for _ in range(options.runs)]
            means[name] = report(name, runs, options.depth)

    integer = [mean for name, mean in means.items() if name in workloads.INTEGER]
    if integer:
        print(f"integer programs: {statistics.mean(integer):.1f} us "
              f"for a trace of {options.depth} branches")


if __name__ == "__main__":
    main()
