# SPDX-License-Identifier: BSD-2-Clause
"""Runs a workload under the sampler, and reads its traces."""

import json
import os
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from ..paths import CHECKOUT
from .workloads import Workload, prepare

PROGRAMS = Path(os.environ.get("LOOKAHEAD_OUT", CHECKOUT / "build/lookahead"))
THOROUGH = bool(os.environ.get("BRPROF_THOROUGH"))


@dataclass(frozen=True)
class Trace:
    start: int
    stop: str
    steps: int
    nanoseconds: int
    targets: list[int]  # of its branches, newest first
    wrong: Optional[int] = None  # None unless it was checked by single-stepping


class Sampler:
    """It samples on this machine. `folder` takes its reports, and the workloads' inputs."""

    # Under emulation a trace can outlast the period, and the subject would never run.
    slowdown = 1
    # On the traces that are single-stepped; 0 for none.
    limit = 0

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def run(self, command: list[str]) -> str:
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)

    def sample(self, workload: Workload, *, verify: bool = False, depth: int = 32,
               frequency: int = 997, strings: str = "native") -> list[Trace]:
        report = self.folder / "traces.json"
        report.unlink(missing_ok=True)
        self.run(["sh", "-c", 'exec env "$@" >/dev/null', "-", *workload.settings(strings),
                  str(PROGRAMS / "sampler"), f"--depth={depth}", f"--limit={self.limit}",
                  f"--frequency={frequency // self.slowdown}", *["--verify"] * verify,
                  str(report), "--", *workload.command])
        return [Trace(**json.loads(line)) for line in report.read_text().splitlines()]

    def verified(self, name: str, *, scale: float, frequency: int, depth: int = 32,
                 strings: str = "native") -> list[Trace]:
        """The traces of a workload, nearly all of them checked by single-stepping."""
        traces = self.sample(prepare(name, self.folder, scale), verify=True, depth=depth,
                             frequency=frequency, strings=strings)
        checked = [trace for trace in traces if trace.wrong is not None]
        print(f"{name} ({strings}): {len(checked)} traces, "
              f"{sum(len(trace.targets) for trace in checked)} branches, "
              f"{sum(trace.wrong or 0 for trace in checked)} wrong in {len(mistaken(checked))} "
              f"traces; {share_reaching(traces, depth):.1%} reach {depth}; {early_stops(traces)}")
        assert len(checked) >= max(10, 0.9 * len(traces))
        return traces


def mistaken(traces: list[Trace]) -> list[Trace]:
    return [trace for trace in traces if trace.wrong]


def share_reaching(traces: list[Trace], depth: int) -> float:
    return sum(len(trace.targets) == depth for trace in traces) / len(traces)


def early_stops(traces: list[Trace]) -> str:
    counts = Counter(trace.stop for trace in traces if trace.stop != "complete")
    return ", ".join(f"{stop} {count / len(traces):.1%}" for stop, count in counts.most_common(3))
