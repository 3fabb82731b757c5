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
REPEAT = """
import os, subprocess, sys
while sum(os.times()[2:4]) < float(sys.argv[1]):
    subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL, check=True)
"""


def profile_of(command: list[str], environment: dict[str, str], seconds: int, path: Path) -> Any:
    subprocess.run([BRPROF, "record", "--source", "lookahead", "--trace-every", "1", "--callers", "0",
                    "-F", "1999", "-o", path, "--", "/usr/bin/python3", "-c", REPEAT, str(seconds),
                    *command], env=environment, check=True, capture_output=True)
    profile = json.loads(subprocess.check_output([BRPROF, "export", "-f", "json", "-i", path]))

    # The process that repeats the program is the one that began first.
    profile["processes"].remove(min(profile["processes"], key=itemgetter("start_time")))
    return profile


def measure(name: str, folder: Path, scale: float, seconds: int) -> Accuracy:
    workload = workloads.prepare(name, folder, scale)

    # Valgrind has no AVX-512, so both runs are held to the string functions that it has.
    environment = workload.environment("avx2")
    profile = profile_of(workload.command, environment, seconds, folder / "profile")
    accuracy = compare(count_exactly(workload.command, environment, folder), profile)
    print(f"{name:8} {profile['totals']['samples']:6} samples: off by {accuracy.error:.1f} points, "
          f"overlap {accuracy.overlap:.1f}%, {accuracy.unseen:.1f}% of executions unseen")
    return accuracy
