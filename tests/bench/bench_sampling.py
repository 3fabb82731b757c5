# SPDX-License-Identifier: BSD-2-Clause
"""What a sample costs: the interrupt, the work in it, and the profiler's process."""

import os
import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness.cgroup import Cgroup
from harness.tools import Tools
from . import profilers
from .figures import heading, row, spread
from .profilers import DEFAULT_RATE, Brprofd, LibbpfProfile, Perf, Profiler, sampling
from .subjects import Felt, start_services
from .usage import run_measured

MINUTES = int(os.environ.get("BENCH_MINUTES", 2))
WARM_UP = 15
FAST_RATE = 1999
ROUNDS = 5
SAMPLES = "brprof_samples_total"

# Once bench_interrupt has run: its microseconds, for brprofd only those outside BPF.
interrupt_time: dict[type[Profiler], list[float]] = {kind: [] for kind in profilers.ALL}


def least_lost(subject: Felt) -> float:
    """The host's own interruptions only ever add."""
    return min(subject.measure("interrupts")[0] for _ in range(3))


def bench_interrupt(tools: Tools, cgroup: Cgroup, felt: Path) -> None:
    """A spinning thread adds up the gaps in its time. They stand out at a high rate only."""
    found: dict[str, list[float]] = {kind.name: [] for kind in profilers.ALL}
    with closing(Felt(cgroup, felt)) as subject:
        quiet = min(least_lost(subject) for _ in range(ROUNDS))
        for _ in range(ROUNDS):
            for kind in profilers.ALL:
                with closing(kind(tools, cgroup, FAST_RATE)) as profiler:
                    lost = least_lost(subject)
                    found[kind.name].append((lost - quiet) / FAST_RATE / 1000)
                    interrupt_time[kind].append(found[kind.name][-1] - mean_in_bpf(profiler))

    heading("One interrupt of a small loop under 20 frames, in us", *found)
    row("all of it", *map(spread, found.values()))
    row("outside brprof's own clock", *map(spread, interrupt_time.values()))


def spent_by(profiler: Profiler) -> tuple[float, float, float]:
    """Seconds in BPF and in the process, and the samples so far. Peers tell only the second."""
    if not isinstance(profiler, Brprofd):
        return 0, profiler.cpu_seconds(), 0
    metrics = profiler.daemon.metrics()
    return (metrics["brprof_bpf_seconds_total"], metrics["brprof_cpu_seconds_total"],
            metrics[SAMPLES])


def mean_in_bpf(profiler: Profiler) -> float:
    bpf, _, samples = spent_by(profiler)
    return 1e6 * bpf / samples if samples else 0


def minute_of(running: Sequence[Profiler]) -> list[tuple[float, float]]:
    """Microseconds a sample, in BPF and in the process. A minute has one write of the history."""
    before = [spent_by(profiler) for profiler in running]
    time.sleep(60)
    spent = [[new - old for old, new in zip(earlier, spent_by(profiler))]
             for earlier, profiler in zip(before, running)]
    # All sample the same processes at the same rate, so brprofd's count holds for the peers.
    return [(1e6 * bpf / (samples or spent[0][2]), 1e6 * process / (samples or spent[0][2]))
            for bpf, process, samples in spent]


def time_to_unwind(perf: Perf) -> float:
    """In microseconds a sample. What a report of the first hundredth costs is its start-up."""
    whole, start_up = (run_measured("perf", "report", "--stdio", "--no-inline", "--time", part,
                                    "-i", perf.output).cpu_seconds
                       for part in ("0%-100%", "0%-1%"))
    return 1e6 * (whole - start_up) / perf.samples()


@pytest.mark.parametrize("name", ["gzip", "sqlite3", "python3"])
def bench_sample(tools: Tools, cgroup: Cgroup, name: str) -> None:
    """Every CPU runs the program. The profilers run side by side, and so meet the same noise."""
    start_services(tools, cgroup, [name] * len(os.sched_getaffinity(0)))
    with ExitStack() as stack:
        running = [stack.enter_context(closing(kind(tools, cgroup, DEFAULT_RATE)))
                   for kind in profilers.ALL]
        time.sleep(WARM_UP)
        costs = dict(zip(profilers.ALL, zip(*(minute_of(running) for _ in range(MINUTES)))))

    heading(f"A sample of {name} at 49 Hz, in us", *(kind.name for kind in costs))
    row("in BPF", *(spread(bpf for bpf, _ in minutes) if issubclass(kind, Brprofd) else ""
                    for kind, minutes in costs.items()))
    row("in the profiler's process",
        *(spread(process for _, process in minutes) for minutes in costs.values()))
    unwinding: list[str | float] = [time_to_unwind(profiler) if isinstance(profiler, Perf) else ""
                                    for profiler in running]
    row("to unwind afterwards", *unwinding)
    if interrupt_time[Perf]:
        whole = {kind: statistics.median(map(sum, costs[kind])) + statistics.median(interrupts)
                 for kind, interrupts in interrupt_time.items()}
        row("whole, with the interrupt", *whole.values())
        row("as a multiple of perf's", *(cost / whole[Perf] for cost in whole.values()))


def compare_felt(tools: Tools, cgroup: Cgroup, felt: Path, title: str,
                 measurements: Sequence[str], labels: Sequence[str]) -> None:
    """The daemon's work is kept off the program's CPU, as on a machine with one to spare."""
    kinds = (None, Brprofd, Perf, LibbpfProfile)
    found: dict[type[profilers.Profiler] | None, list[list[float]]] = {kind: [] for kind in kinds}
    with closing(Felt(cgroup, felt)) as subject:
        for _ in range(2 * ROUNDS - 1):
            for kind in kinds:
                with sampling(kind, tools, cgroup):
                    found[kind].append([time / 1000 for what in measurements
                                        for time in subject.measure(what)])

    heading(f"{title} at 49 Hz, in us", *(kind.name if kind else "alone" for kind in kinds))
    for index, label in enumerate(labels):
        row(label, *(spread(times[index] for times in found[kind]) for kind in kinds))


def bench_requests(tools: Tools, cgroup: Cgroup, felt: Path) -> None:
    compare_felt(tools, cgroup, felt, "A request", ["server"], ["median", "p99", "p99.9"])


def bench_system_calls(tools: Tools, cgroup: Cgroup, felt: Path) -> None:
    calls = ("system call", "fork", "mmap of data", "mmap of code")
    compare_felt(tools, cgroup, felt, "Calls into the kernel", calls, calls)
