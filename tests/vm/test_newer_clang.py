# SPDX-License-Identifier: BSD-2-Clause
"""Every BPF program, as Debian 13's clang builds it, passes the older verifiers and runs."""

import json
import os
import re

import pytest

from harness.guests.host import run_tool
from harness.paths import CHECKOUT
from .served import START_TIMEOUT
from .test_replay import by_caller, imported, write_recording

BUILD = CHECKOUT / "build" / "clang-19"
BRPROF = BUILD / "brprof"

# Each run loads only the programs that it needs. Between them, these need all but replay's.
RUNS = [
    ([], ["--source", "lookahead"]),
    (["BRPROF_NO_FENTRY=1"], ["--source", "stacks"]),
    ([], ["--source", "hardware"]),
    ([], ["--at", "kprobe:__x64_sys_bpf"]),
    ([], ["--at", "tracepoint:sys_enter"]),
]


@pytest.fixture(scope="module", autouse=True)
def build():
    """The suites of both kernels may ask for it at the same time."""
    BUILD.mkdir(parents=True, exist_ok=True)
    run_tool("flock", BUILD / "lock", "env", "-u", "MAKEFLAGS", "make", "-C", CHECKOUT,
             f"-j{os.cpu_count()}", "SANITIZE=", f"BUILD={BUILD}", "CLANG=clang-19", "CFLAGS=-O0",
             BRPROF)


def test_every_live_program_loads(guest, pmu):
    pmu.act_as("intel-lbr")
    loaded = set()
    for environment, options in RUNS:
        listing = guest.check(["env", *environment, BRPROF, "record", "-o", "/tmp/clang-19.brprof",
                               "-F", 20, *options, "--", "/usr/sbin/bpftool", "--json", "prog"],
                              START_TIMEOUT)
        loaded |= {program.get("name") for program in json.loads(listing)}

    built = set(re.findall(r"struct bpf_program \*(\w+);", (BUILD / "brprof.skel.h").read_text()))
    assert built - loaded == {"replay"}


def test_replay_counts_each_step_under_its_true_callers(guest):
    expected = write_recording(guest, 2)
    assert by_caller(imported(guest, BRPROF, 2)) == expected
