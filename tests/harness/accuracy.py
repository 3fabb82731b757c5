# SPDX-License-Identifier: BSD-2-Clause
"""Holds look-ahead's profiles of real programs against callgrind's exact counts."""

import json
import subprocess
from operator import itemgetter
from pathlib import Path
from typing import Any

from .callgrind import Accuracy, compare, count_exactly
from .lookahead import workloads
from .paths import BUILD

BRPROF = BUILD / "brprof"
FREQUENCY = 999
# Valgrind has no AVX-512, so every run is held to the string functions that it has.
STRINGS = "avx2"
REPEAT = """
import os, subprocess, sys
while os.times().children_user < float(sys.argv[1]):
    subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL, check=True)
"""


def record_traces(workload: workloads.Workload, path: Path, traces: int = 6000) -> None:
    """Repeats the workload until it has given about this many traces. Python repeats it."""
    subprocess.run([BRPROF, "record", "--source", "lookahead", "--trace-every", "1", "--user",
                    "-F", str(FREQUENCY), "-o", path, "--", "/usr/bin/python3", "-S", "-c", REPEAT,
                    str(traces / FREQUENCY), *workload.command],
                   env=workload.environment(STRINGS), check=True, capture_output=True)


def exported(path: Path) -> Any:
    profile = json.loads(subprocess.check_output([BRPROF, "export", "-f", "json", "-i", path]))

    # The process that repeats the program is the one that began first.
    profile["processes"].remove(min(profile["processes"], key=itemgetter("start_time")))
    return profile


def measure(name: str, folder: Path, scale: float, traces: int) -> Accuracy:
    workload = workloads.prepare(name, folder, scale)
    record_traces(workload, folder / "profile", traces)
    profile = exported(folder / "profile")
    exact = count_exactly(workload.command, workload.environment(STRINGS), folder)
    accuracy, raw = (compare(exact, profile, field) for field in ("weight", "count"))
    ends = profile["traces"]["ends"]
    print(f"{name:8} {profile['traces']['count']:5} traces, "
          f"{ends['complete'] / profile['traces']['count']:4.0%} complete: "
          f"off by {accuracy.error:.1f} points, overlap {accuracy.overlap:.1f}% "
          f"(raw counts: {raw.error:.1f}, {raw.overlap:.1f}%), "
          f"{accuracy.unseen:.1f}% of executions unseen", flush=True)
    return accuracy
