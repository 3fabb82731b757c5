# SPDX-License-Identifier: BSD-2-Clause
"""What a sample costs: the interrupt, the work in it, and the profiler's process."""

import os
import statistics
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import pytest

from harness.cgroup import Cgroup
from harness.tools import Tools
from . import profilers
from .figures import heading, row, spread
from .profilers import DEFAULT_RATE, Brprofd, BrprofdStacks, LibbpfProfile, Perf, sampling
from .subjects import Felt, start_services
from .usage import run_measured

MINUTES = int(os.environ.get("BENCH_MINUTES", 2))
WARM_UP = 15
FAST_RATE = 1999
ROUNDS = 5
SAMPLES = "brprof_samples_total"

# Microseconds outside BPF, once bench_interrupt has run.
interrupt_time: list[float] = []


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
                    if isinstance(profiler, Brprofd) and kind is Brprofd:
                        metrics = profiler.daemon.metrics()
                        in_bpf = metrics["brprof_bpf_seconds_total"] / metrics[SAMPLES]
                        interrupt_time.append(found[kind.name][-1] - 1e6 * in_bpf)

    heading("One interrupt of a small loop under 20 frames, in us", *found)
    row("all of it", *map(spread, found.values()))
    row("outside brprof's own clock", spread(interrupt_time))


def minute_of(profiler: Brprofd) -> tuple[float, float]:
    """Microseconds a sample, in BPF and in the daemon. A minute has one write of the history."""
    before = profiler.daemon.metrics()
    time.sleep(60)
    after = profiler.daemon.metrics()
    bpf, daemon, samples = (after[name] - before[name] for name in (
        "brprof_bpf_seconds_total", "brprof_cpu_seconds_total", SAMPLES))
    return 1e6 * bpf / samples, 1e6 * daemon / samples


def own_costs(kind: type[Brprofd], tools: Tools, cgroup: Cgroup) -> list[tuple[float, float]]:
    with closing(kind(tools, cgroup, DEFAULT_RATE)) as profiler:
        time.sleep(WARM_UP)
        return [minute_of(profiler) for _ in range(MINUTES if kind is Brprofd else 1)]


def peer_cost(kind: type[profilers.Profiler], tools: Tools, cgroup: Cgroup) -> tuple[float, float]:
    """Microseconds a sample in its process: while it runs, and to unwind what it recorded."""
    with closing(kind(tools, cgroup, DEFAULT_RATE)) as profiler:
        before = profiler.cpu_seconds()
        time.sleep(WARM_UP)
        spent = profiler.cpu_seconds() - before
    if not isinstance(profiler, Perf):
        lines = profiler.process.stdout.splitlines()
        return 1e6 * spent / sum(int(line.split()[-1]) for line in lines), 0

    # What a report of the first hundredth costs is its start-up.
    whole, start_up = (run_measured("perf", "report", "--stdio", "--no-inline", "--time", part,
                                    "-i", profiler.output).cpu_seconds
                       for part in ("0%-100%", "0%-1%"))
    return 1e6 * spent / profiler.samples(), 1e6 * (whole - start_up) / profiler.samples()


@pytest.mark.parametrize("name", ["gzip", "sqlite3", "python3"])
def bench_sample(tools: Tools, cgroup: Cgroup, name: str) -> None:
    """Every CPU runs the program, and all settings are the defaults."""
    start_services(tools, cgroup, [name] * len(os.sched_getaffinity(0)))
    ours = [own_costs(kind, tools, cgroup) for kind in (Brprofd, BrprofdStacks)]
    peers = [peer_cost(kind, tools, cgroup) for kind in (Perf, LibbpfProfile)]

    heading(f"A sample of {name} at 49 Hz, in us", *(kind.name for kind in profilers.ALL))
    row("in BPF", *(spread(bpf for bpf, _ in minutes) for minutes in ours))
    row("in the profiler's process",
        *(spread(daemon for _, daemon in minutes) for minutes in ours),
        *(running for running, _ in peers))
    row("to unwind afterwards", "", "", peers[0][1])
    if interrupt_time:
        row("whole, with the interrupt", *(spread(sum(minute) + statistics.median(interrupt_time)
                                                  for minute in minutes) for minutes in ours))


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
