# SPDX-License-Identifier: BSD-2-Clause
"""Runs a workload under the sampler, and reads its traces."""

import json
import os
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from workloads import Workload

PROGRAMS = Path(os.environ.get("LOOKAHEAD_OUT", Path(__file__).parents[2] / "build/lookahead"))


@dataclass(frozen=True)
class Trace:
    start: int
    stop: str
    steps: int
    nanoseconds: int
    targets: list[int]  # of its branches, newest first
    wrong: Optional[int] = None  # None unless it was checked by single-stepping


def sample(workload: Workload, *, verify: bool = False, depth: int = 32, frequency: int = 997,
           strings: str = "native") -> list[Trace]:
    with tempfile.NamedTemporaryFile("r") as report:
        options = [f"--depth={depth}", f"--frequency={frequency}", *["--verify"] * verify]
        subprocess.run([str(PROGRAMS / "sampler"), *options, report.name, "--", *workload.command],
                       env=workload.environment(strings), stdin=subprocess.DEVNULL,
                       stdout=subprocess.DEVNULL, check=True)
        return [Trace(**json.loads(line)) for line in report]


def share_reaching(traces: list[Trace], depth: int) -> float:
    return sum(len(trace.targets) == depth for trace in traces) / len(traces)


def early_stops(traces: list[Trace]) -> str:
    counts = Counter(trace.stop for trace in traces if trace.stop != "complete")
    return ", ".join(f"{stop} {count / len(traces):.1%}" for stop, count in counts.most_common(3))
