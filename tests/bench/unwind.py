# SPDX-License-Identifier: BSD-2-Clause
"""The time that BPF takes for a sample, by the depth of its stack, as the daemon measures it."""

import os
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from harness import unwind
from harness.daemon import Daemon
from harness.paths import BUILD
from harness.tools import Tools

TARGET_FRAMES, TARGET_MICROSECONDS = 20, 5.0
ROUNDS, ROUND_SECONDS = 10, 0.5
UNTIL_KILLED = "600000"

SCENES = {5: ["spin", UNTIL_KILLED], 20: ["twenty", UNTIL_KILLED],
          128: ["descend", UNTIL_KILLED, "123"]}


def measure_round(daemon: Daemon) -> float | None:
    """Microseconds a sample; None if a stack was cut, as happens until the tables are there."""
    before = daemon.status()
    time.sleep(ROUND_SECONDS)
    after = daemon.status()
    if any(unwind.lost(after, reason) != unwind.lost(before, reason)
           for reason in after["totals"].get("lost", {}) if reason.startswith("stacks_cut")):
        return None
    return float(1e6 * (after["cost"]["bpf_seconds"] - before["cost"]["bpf_seconds"]) /
                 (after["totals"]["samples"] - before["totals"]["samples"]))


def measure(tools: Tools, command: list[str]) -> list[float]:
    subject = tools.start(*command)
    with closing(Daemon(tools, f"daemon-{subject.pid}")) as daemon:
        daemon.start("--source", "stacks", "-F", 999, "--pid", subject.pid)
        rounds = [measure_round(daemon) for _ in range(ROUNDS + 1)]
    subject.kill()
    return [cost for cost in rounds[1:] if cost]


def main() -> None:
    medians = {}
    with tempfile.TemporaryDirectory() as folder, closing(Tools(BUILD, Path(folder))) as tools:
        subject = unwind.build(Path(folder, "subject"))
        print("frames  us a sample (capture, unwinding and counting): median, least, most")
        for frames, scene in SCENES.items():
            times = measure(tools, [str(subject), *scene])
            medians[frames] = statistics.median(times)
            print(f"{frames:6}  {medians[frames]:6.2f} {min(times):6.2f} {max(times):6.2f}")

    met = medians[TARGET_FRAMES] <= TARGET_MICROSECONDS
    print(f"{TARGET_FRAMES} frames in {TARGET_MICROSECONDS} us: {'met' if met else 'MISSED'}, "
          f"at a load of {os.getloadavg()[0]:.1f} on {os.cpu_count()} CPUs")


if __name__ == "__main__":
    main()
