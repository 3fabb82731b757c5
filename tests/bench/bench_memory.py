# SPDX-License-Identifier: BSD-2-Clause
"""The daemon's memory and its scrapes among many busy processes, and its maps at 256 CPUs."""

import os
import time
from collections.abc import Iterator
from contextlib import closing

import pytest

from harness.cgroup import Cgroup
from harness.tools import Tools
from .figures import MB, heading, number, row, spread
from .profilers import DEFAULT_RATE, Brprofd, LibbpfProfile, Perf
from .subjects import LARGE_PROGRAMS, SERVICES, start_services
from .usage import Memory, bpf_objects, memory_of

MINUTES = 2 * int(os.environ.get("BENCH_MINUTES", 2))
PEER_SECONDS = 20
SCRAPES = 20
PER_CPU_MAP_TYPES = ("5", "6", "10")
MANY_CPUS = 256
TABLES_BUDGET = 32 << 20


def scrape_times(profiler: Brprofd) -> list[float]:
    """In milliseconds, with a new connection each time, and the client's time included."""
    times = []
    for _ in range(SCRAPES):
        began = time.monotonic()
        profiler.daemon.http("/metrics")
        times.append(1000 * (time.monotonic() - began))
        time.sleep(0.1)
    return times


def minute_of_readings(profiler: Brprofd) -> Iterator[Memory]:
    for _ in range(12):
        time.sleep(5)
        yield memory_of(profiler.process.pid)


@pytest.mark.parametrize("processes", [200, 2000])
def bench_memory(tools: Tools, cgroup: Cgroup, processes: int) -> None:
    """Past 200 they are all gzip, which is small. libbpf-tools takes only the first 30."""
    names = [*SERVICES] * 40 + [*LARGE_PROGRAMS] * 20
    start_services(tools, cgroup, names + ["gzip"] * (processes - len(names)))
    heading(f"Memory with {processes:,} busy processes, in MB", "in all", "resident",
            "BPF", "rings")
    with closing(Brprofd(tools, cgroup, DEFAULT_RATE)) as profiler:
        time.sleep(10)
        first = profiler.daemon.metrics()
        for minute in range(1, MINUTES + 1):
            readings = list(minute_of_readings(profiler))
            row(f"brprofd, minute {minute}", *(
                spread(getattr(reading, part) / MB for reading in readings)
                for part in ("total", "resident", "bpf", "rings")))
        last, scrapes = profiler.daemon.metrics(), scrape_times(profiler)

    for kind in (Perf, LibbpfProfile) if processes == 200 else ():
        with closing(kind(tools, cgroup, DEFAULT_RATE)) as peer:
            time.sleep(PEER_SECONDS)
            memory = memory_of(peer.process.pid)
        row(kind.name, *(part / MB for part in (memory.total, memory.resident, memory.bpf,
                                                memory.rings)))

    cpu, samples = (last[name] - first[name]
                    for name in ("brprof_cpu_seconds_total", "brprof_samples_total"))
    row("the tables' budget, unused", (TABLES_BUDGET - last["brprof_table_memory_bytes"]) / MB)
    row("samples a second", samples / (60 * MINUTES))
    row("entries with no room; early drains",
        last.by("brprof_dropped_total", "reason")["table_full"], last["brprof_early_drains_total"])
    row("the daemon's us a sample", 1e6 * cpu / samples)
    row("a scrape, in ms", spread(scrapes))


def bench_many_cpus(tools: Tools, cgroup: Cgroup) -> None:
    """Worked out from the maps' sizes: the per-CPU ones grow, and the tables fill their budget."""
    with closing(Brprofd(tools, cgroup, DEFAULT_RATE)) as profiler:
        maps = [fields for fields in bpf_objects(profiler.process.pid) if "map_id" in fields]
        unused = TABLES_BUDGET - profiler.daemon.metrics()["brprof_table_memory_bytes"]
    now = sum(int(fields["memlock"]) for fields in maps)
    each = sum(int(fields["value_size"]) * int(fields["max_entries"])
               for fields in maps if fields["map_type"] in PER_CPU_MAP_TYPES)
    cpus = os.sysconf("SC_NPROCESSORS_CONF")

    heading("BPF maps with no unwind table, in MB", f"{cpus} CPUs", f"{MANY_CPUS} CPUs")
    row(f"{number(each / 1000)} kB for each CPU", now / MB,
        (now + unused + each * (MANY_CPUS - cpus)) / MB)
