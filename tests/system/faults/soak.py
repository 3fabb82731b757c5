# SPDX-License-Identifier: BSD-2-Clause
"""`make soak`: process churn over 5,000 distinct binaries, with queries. All use must level off."""

import os
import statistics
import time
from pathlib import Path


from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.profile import check_totals
from harness.tools import Tools
from harness.workloads import build_id
from .rig import bpf_objects, bpftool

SECONDS = float(os.environ.get("SOAK_SECONDS", 1200))
BINARIES = 5000
READINGS = 60
MIB = 1 << 20

# By how much the last third may exceed the middle one, beyond a tenth.
SLACK = {"resident": 2 * MIB, "descriptors": 8, "map memory": MIB, "map entries": 500,
         "tracked processes": 100, "history": MIB}


def make_binaries(spin: Path, directory: Path) -> None:
    """Each has a path, an inode and a build id of its own."""
    image, identity = spin.read_bytes(), bytes.fromhex(build_id(spin))
    directory.mkdir()
    for number in range(BINARIES):
        path = directory / f"soak{number}"
        path.write_bytes(image.replace(identity, number.to_bytes(len(identity), "little")))
        path.chmod(0o755)


def read_use(daemon: Daemon, tools: Tools) -> dict[str, float]:
    metrics, held = daemon.metrics(), bpf_objects(daemon.process.pid)
    maps = [item for item in bpftool(tools, "map") if ("map", item.get("id")) in held]
    entries = sum(len(bpftool(tools, "map", "dump", "id", item["id"]))
                  for item in maps if "hash" in item["type"] and item["bytes_value"] < 256)
    return {"resident": metrics["brprof_resident_memory_bytes"],
            "descriptors": len(os.listdir(f"/proc/{daemon.process.pid}/fd")),
            "map memory": sum(item["bytes_memlock"] for item in maps), "map entries": entries,
            "tracked processes": metrics["brprof_tracked_processes"],
            "history": metrics["brprof_history_bytes"]}


def test_use_levels_off(daemon: Daemon, tools: Tools, spin: Path, cgroup: Cgroup) -> None:
    """Time runs faster than at the defaults, so that every bound is met within the run."""
    make_binaries(spin, tools.directory / "binaries")
    daemon.start("--cgroup", cgroup.path, "-F", 199, "--breakdown", "comm",
                 "--unwind-memory", f"{min(16384, max(512, int(8 * SECONDS)))}K",
                 "--drain-interval", "1s", "--flush-interval", f"{SECONDS / 60:.1f}",
                 "--merge-after", f"{SECONDS / 20:.1f}s", "--max-age", f"{SECONDS / 6:.1f}s")
    churn = cgroup.start("churn", "sh", "-c", 'while :; do for program in binaries/*; do'
                         ' "$program" main=5 child=3 || exit; done; echo round; done')

    readings, began = [], time.monotonic()
    while (elapsed := time.monotonic() - began) < SECONDS:
        check_totals(daemon.call("HotBranches", since=f"{SECONDS / 10:.1f}")["totals"])
        daemon.call("ListProcesses", comm="soak1")
        readings.append(read_use(daemon, tools))
        print(f"{elapsed:6.0f} s", *(f"{name} {use:,.0f}" for name, use in readings[-1].items()),
              sep="  ")
        time.sleep(max(0, began + len(readings) * SECONDS / READINGS - time.monotonic()))

    status, third = daemon.status(), len(readings) // 3
    print(f"{churn.stdout.count('round')} whole rounds of the binaries;", status["limits_reached"])
    assert churn.running and status["totals"]["samples"] and "error" not in status["history"]
    for name, slack in SLACK.items():
        middle, last = (statistics.median(reading[name] for reading in part)
                        for part in (readings[third:2 * third], readings[2 * third:]))
        assert last <= 1.1 * middle + slack, name
