# SPDX-License-Identifier: BSD-2-Clause
"""Measures how much CPU time `brprof optimize` saves large programs, with BOLT.

The builds run in turns, and each round compares them with one another, so that a slow spell of the
machine hits all alike. A copy of the plain build shows how much of a change is noise.
"""

import itertools
import math
import os
import resource
import shutil
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness.guests.cache import cache_directory, cached
from harness.guests.host import run_tool
from .programs import HERE, Program, lua, sqlite
from .steps import LLVM, Steps

ROUNDS = int(os.environ.get("ROUNDS", 60))
Z_95 = 1.96
PYTHON = Path("/usr/lib/python3.11/config-3.11-x86_64-linux-gnu")


def llvm() -> Program:
    """Debian's static libraries. It is profiled on some of Lua's files, and timed on others."""
    sources = [word for word in lua().build if word.endswith(".c")]

    def translate(folder: Path) -> None:
        run_tool(LLVM / "clang", "-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-w",
                 *sources, cwd=folder)

    files = sorted(map(str, cached("bitcode", sources, translate).glob("*.bc")))
    timed = [file for file in files if Path(file).stem in ("lgc", "lstrlib")]
    trained = [file for file in files if file not in timed]
    libraries = run_tool(LLVM / "llvm-config", "--link-static", "--cflags", "--ldflags", "--libs",
                         "x86codegen", "passes", "bitreader").decode().split()
    build = [str(HERE / "compile_bitcode.c"), *libraries, "-Wl,--gc-sections", "-lstdc++", "-lm",
             "-lz", "-lzstd"]
    return Program("llvm", build, trained, trained * 4, timed, timed)


def python() -> Program:
    """Debian's static library, which gcc has optimized with an instrumented profile already."""
    def reading(modules: str) -> list[str]:
        return ["-I", "-S", str(HERE / "workloads/read_sources.py"), *modules.split()]

    trained = "argparse ast calendar configparser doctest ftplib inspect pdb smtplib zipfile "
    timed = reading("logging mailbox pydoc")
    build = [str(PYTHON / "python.o"), str(PYTHON / "libpython3.11.a"), "-fno-lto", "-rdynamic",
             "-l:libexpat.so.1", "-lz", "-lm"]
    return Program("python", build, reading(trained), reading(trained * 10), timed, timed)


LARGE_PROGRAMS: dict[str, Callable[[], Program]] = {"llvm": llvm, "python": python,
                                                    "sqlite": sqlite}


def cpu_time_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_in_turns(builds: list[Path], arguments: list[str]) -> list[list[float]]:
    """The rounds go through every order of the builds. All must print the same."""
    seconds: list[list[float]] = [[] for _ in builds]
    outputs = {run_tool(binary, *arguments) for binary in builds}
    orders = itertools.cycle(itertools.permutations(range(len(builds))))
    for order in itertools.islice(orders, ROUNDS):
        for number in order:
            before = cpu_time_of_children()
            outputs.add(run_tool(builds[number], *arguments))
            seconds[number].append(cpu_time_of_children() - before)
    if len(outputs) > 1:
        raise ValueError("the builds give different results")
    return seconds


def describe_change(plain: list[float], other: list[float]) -> str:
    """The geometric mean of the rounds' ratios, and its 95% interval by Student's t."""
    logs = [math.log(after / before) for before, after in zip(plain, other)]
    t = Z_95 + (Z_95 ** 3 + Z_95) / (4 * (len(logs) - 1))
    mean, margin = statistics.mean(logs), t * statistics.stdev(logs) / math.sqrt(len(logs))
    return (f"{math.expm1(mean):+7.1%} ({math.expm1(mean - margin):+.1%} to "
            f"{math.expm1(mean + margin):+.1%})"
            + ("" if abs(mean) > margin else ", no change seen"))


def compare_run_times(steps: Steps) -> None:
    plain = steps.compile("gcc", "-fno-reorder-blocks-and-partition")
    builds = {"plain": plain, "plain again": plain,
              "brprof optimize": steps.optimize(plain, "bolt")}

    # How a file was written decides the size of its pages in memory, so each is a fresh copy.
    with tempfile.TemporaryDirectory(dir=cache_directory()) as folder:
        copies = [Path(shutil.copy(binary, f"{folder}/{number}"))
                  for number, binary in enumerate(builds.values())]
        seconds = time_in_turns(copies, steps.program.time)

    print(f"\n{steps.program.name}, {ROUNDS} rounds: median CPU seconds, and change (95% interval)")
    for name, times in zip(builds, seconds):
        change = "" if times is seconds[0] else describe_change(seconds[0], times)
        print(f"  {name:18}{statistics.median(times):7.3f}  {change}", flush=True)
