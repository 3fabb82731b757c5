# SPDX-License-Identifier: BSD-2-Clause
"""Look-ahead's profiles of real programs, against callgrind's exact counts."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

import pytest

import workloads
from callgrind import compare, count_exactly

BRPROF = Path(os.environ.get("BRPROF_BUILD", Path(__file__).parents[2] / "build")) / "brprof"
SCALE = 0.4
CPU_SECONDS = 8
REPEAT = f"""
import os, subprocess, sys
while sum(os.times()[2:4]) < {CPU_SECONDS}:
    subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
"""

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="loading BPF programs needs root")


def profile_of(workload, environment, folder):
    path = folder / "profile"
    subprocess.run([BRPROF, "record", "--source", "lookahead", "--depth", "128", "--callers", "0",
                    "-F", "1999", "-o", path, "--", "/usr/bin/python3", "-c", REPEAT,
                    *workload.command], env=environment, check=True)
    profile = json.loads(subprocess.check_output([BRPROF, "export", "-f", "json", "-i", path]))

    # The process that repeats the program is the one that began first.
    profile["processes"].remove(min(profile["processes"], key=lambda p: p["start_time"]))
    return profile


def measure(name, folder):
    folder.mkdir()
    workload = workloads.prepare(name, folder, SCALE)

    # Valgrind has no AVX-512, so both runs are held to the string functions that it has.
    environment = workload.environment("avx2")
    profile = profile_of(workload, environment, folder)
    accuracy = compare(count_exactly(workload.command, environment, folder), profile)
    print(f"{name:8} {profile['totals']['samples']:6} samples: off by {accuracy.error:.1f} points, "
          f"overlap {accuracy.overlap:.1f}%, {accuracy.unseen:.1f}% of executions unseen")
    return accuracy


def test_probabilities_and_shares_are_near_the_exact_ones(tmp_path):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda name: measure(name, tmp_path / name), workloads.INTEGER))
    error, overlap = mean(r.error for r in results), mean(r.overlap for r in results)
    print(f"mean: off by {error:.1f} points, overlap {overlap:.1f}%")

    assert error <= 3
    assert overlap >= 85
