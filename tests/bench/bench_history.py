# SPDX-License-Identifier: BSD-2-Clause
"""The size of a steady service's history, and the time of a query, over a day that runs fast."""

import os
import time
from contextlib import closing
from pathlib import Path


from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.tools import Tools
from .figures import MB, heading, row, spread
from .profilers import DEFAULT_RATE, Brprofd
from .subjects import start_services

SPEED = 200
HOURS = float(os.environ.get("BENCH_HOURS", 24))
QUERIES = 7

# A sample record of `perf record -b`: a header, the address, ids, time and period, and 32 entries.
PERF_SAMPLE_BYTES = 8 + 4 * 8 + 8 + 32 * 24


def query_times(daemon: Daemon) -> list[float]:
    times = []
    for _ in range(QUERIES):
        began = time.monotonic()
        daemon.call("HotBranches")
        times.append(time.monotonic() - began)
    return times


def size_of(state: Path) -> int:
    """After a clean stop there is no log beside it."""
    return (state / "history.db").stat().st_size


def bench_history(tools: Tools, cgroup: Cgroup) -> None:
    """Windows get the samples that they would at 49 Hz, and are merged as they would be."""
    start_services(tools, cgroup, ["sqlite3", "python3"])
    heading("The history of sqlite3 and python3", "samples", "MB",
            f"bytes a sample (perf: {PERF_SAMPLE_BYTES})", "hottest branches, in s")
    for hours in (HOURS / 10, HOURS):
        with closing(Brprofd(tools, cgroup, SPEED * DEFAULT_RATE)) as profiler:
            time.sleep(hours * 3600 / SPEED)
            (cgroup.path / "cgroup.freeze").write_text("1")
            samples = profiler.daemon.call("HotBranches")["totals"]["samples"]
            queries = query_times(profiler.daemon)
        (cgroup.path / "cgroup.freeze").write_text("0")
        size = size_of(profiler.daemon.state)
        row(f"{hours:g} hours", samples, size / MB, size / samples, spread(queries))
