# SPDX-License-Identifier: BSD-2-Clause
"""Measures what names cost: in the daemon, and when lines are asked for.

Usage: python3 -m bench.names BUILD
"""

import os
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from harness.daemon import Daemon
from harness.names import PROGRAMS, leaves
from harness.tools import Tools

WARM_UP = 11
SECONDS = 30

# Brief processes with large binaries, so that each drain brings new mappings and functions.
WORKLOAD = (f"g++ -O2 -S {PROGRAMS}/inlined.cc -o - | gzip -9 >/dev/null;"
            f"{sys.executable} -c 'import json'")


def cpu_seconds(pid: int) -> tuple[float, float]:
    """Of the process, and of the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system, child_user, child_system = (int(field) / os.sysconf("SC_CLK_TCK")
                                              for field in fields[11:15])
    return user + system, child_user + child_system


def measure_daemon(tools: Tools) -> None:
    shell = tools.start("sh", "-c", f"while :; do {WORKLOAD}; done")
    with closing(Daemon(tools)) as daemon:
        daemon.start("--pid", shell.pid, "--source", "stacks")
        time.sleep(WARM_UP)
        before = cpu_seconds(daemon.process.pid)
        time.sleep(SECONDS)
        for who, start, end in zip(("daemon", "workers"), before, cpu_seconds(daemon.process.pid)):
            print(f"{who}: {(end - start) / SECONDS:.2%} of a CPU")
        counts = leaves(*tools.export("--socket", daemon.socket).processes)
        print(f"samples in a known function: {1 - counts[None] / counts.total():.2%}")
    shell.kill()


def measure_lines(tools: Tools) -> None:
    tools.record("--source", "stacks", "--", "sh", "-c", WORKLOAD)
    for options in (), ("--lines",):
        start = time.monotonic()
        tools.brprof("report", "-i", tools.profile_path, *options)
        print(" ".join(["report", *options]) + f": {time.monotonic() - start:.2f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, \
            closing(Tools(Path(sys.argv[1]).resolve(), Path(directory))) as tools:
        measure_daemon(tools)
        measure_lines(tools)


if __name__ == "__main__":
    main()
