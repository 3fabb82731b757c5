# SPDX-License-Identifier: BSD-2-Clause
"""Loads an hour of a simulated fleet into one ClickHouse node, and times reading it back."""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from harness.fleet.nodes import Node, start_nodes
from harness.lookahead.workloads import prepare
from harness.process import Word
from harness.tools import Tools

DAEMON_HZ = 49
MINUTES = 60

RECORDINGS = 6


def children_s_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def record_minutes(tools: Tools, command: list[str], cpus: float) -> list[Path]:
    """Each has as many samples as the daemon takes in a minute, but takes them in one run."""
    before = children_s_cpu_seconds()
    tools.check(*command)
    frequency = round(cpus * 60 * DAEMON_HZ / (children_s_cpu_seconds() - before))
    paths = [tools.directory / f"{number}.brprof" for number in range(RECORDINGS)]
    for path in paths:
        tools.brprof("record", "-F", frequency, "-o", path, "--", *command)
    return paths


def cpu_seconds_of(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Meter:
    """Times a stage by the clock and by CPU time, which other load does not stretch."""

    def __init__(self, node: Node) -> None:
        assert node.process
        self._server = node.process.pid
        self.seconds = self.server_seconds = 0.0

    def _read(self) -> tuple[float, float, float]:
        return time.monotonic(), cpu_seconds_of(self._server), children_s_cpu_seconds()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        before = self._read()
        yield
        self.seconds, self.server_seconds, client = (
            now - then for now, then in zip(self._read(), before))
        print(f"{name}: {self.seconds:.1f} s; CPU {self.server_seconds:.1f} s in ClickHouse and "
              f"{client:.1f} s in the client; load average {os.getloadavg()[0]:.1f}", flush=True)


def run(*command: Word) -> str:
    """With no limit on its time."""
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def print_sizes(node: Node, meter: Meter, machines: int, encoded: int, sent: int) -> None:
    windows = machines * MINUTES
    rows, size = map(int, node.ask("SELECT sum(rows), sum(bytes_on_disk) FROM system.parts"
                                   " WHERE active AND database = 'brprof'").split())
    steps = int(node.ask("SELECT sum(length(counts)) FROM brprof.steps"))
    stacks = int(node.ask("SELECT sum(length(samples)) FROM brprof.stacks"))
    print(f"  a window has {steps // windows:,} steps and {stacks // windows:,} stacks")
    for name, count in ("windows", windows), ("rows", rows), ("steps", steps):
        print(f"  {count:,} {name}: {count / meter.seconds:,.0f} a second, "
              f"{count / meter.server_seconds:,.0f} a CPU second of ClickHouse")
    print(f"  a machine and day: {size * 24 / machines / 1e6:.1f} MB on disk, "
          f"{encoded * 24 / machines / 1e6:.1f} MB of rows, {sent * 24 / machines / 1e6:.1f} MB "
          f"sent; compressed {encoded / sent:.1f} times", flush=True)


def measure(tools: Tools, build: Path, options: argparse.Namespace) -> None:
    command = prepare(options.workload, tools.directory, scale=2).command
    paths = record_minutes(tools, command, options.cpus)
    samples = [tools.export("-i", path).totals["samples"] for path in paths]
    print(f"{options.machines:,} machines run {options.workload} on {options.cpus:g} CPUs: "
          f"{sum(samples) // RECORDINGS:,} samples a window", flush=True)

    node, = start_nodes(tools, 1)
    meter = Meter(node)
    tools.brprof("fleet", "init", node.url)
    with meter.stage("loading"):
        sizes = run(build / "tests/programs/simulate", "--fleet", node.url, "--windows", MINUTES,
                    "--machines", options.machines, "--together", options.together, *paths)
        while node.ask("SELECT count() FROM system.merges") != "0":
            time.sleep(0.2)
    print_sizes(node, meter, options.machines, *map(int, sizes.split()))

    with meter.stage("fleet list"):
        top = json.loads(run(tools.brprof_path, "fleet", "list", "--json", node.url))["binaries"][0]
    print(f"  {top['file']} has {top['branches']:,} branches on {top['hosts']:,} machines")
    export = (tools.brprof_path, "export", "-f", "bolt", "--binary", top["file"],
              "--fleet", node.url)
    with meter.stage("BOLT export of every machine"):
        run(*export)
    tenth = ",".join(f"machine{number:05}" for number in range(0, options.machines, 10))
    with meter.stage("BOLT export of a tenth of them"):
        run(*export, "--host", tenth)
    with meter.stage("report of one machine"):
        run(tools.brprof_path, "report", "--fleet", node.url, "--host", "machine00000")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--machines", type=int, default=1000)
    parser.add_argument("--workload", default="sqlite3", help="of harness/lookahead/workloads.py")
    parser.add_argument("--cpus", type=float, default=0.5, help="that it keeps busy on a machine")
    parser.add_argument("--together", type=int, default=30, help="windows in one upload")
    options = parser.parse_args()
    build = options.build.resolve()
    os.environ["no_proxy"] = "*"
    with (tempfile.TemporaryDirectory(prefix="brprof-bench-") as directory,
          closing(Tools(build, Path(directory))) as tools):
        measure(tools, build, options)


if __name__ == "__main__":
    main()
