# SPDX-License-Identifier: BSD-2-Clause
"""Every BPF program, as Debian 13's clang builds it, passes the older verifiers and runs."""

import os

import pytest

from harness.guests.host import run_tool
from harness.paths import CHECKOUT
from .test_replay import by_caller, imported, write_recording
from .test_verifier import programs_never_loaded_live

BUILD = CHECKOUT / "build" / "clang-19"
BRPROF = BUILD / "brprof"


@pytest.fixture(scope="module", autouse=True)
def build():
    """The suites of both kernels may ask for it at the same time."""
    BUILD.mkdir(parents=True, exist_ok=True)
    run_tool("flock", BUILD / "lock", "env", "-u", "MAKEFLAGS", "make", "-C", CHECKOUT,
             f"-j{os.cpu_count()}", "SANITIZE=", f"BUILD={BUILD}", "CLANG=clang-19", "CFLAGS=-O0",
             BRPROF)


@pytest.mark.any_kernel("6.1")
def test_every_live_program_loads(guest, pmu):
    assert programs_never_loaded_live(guest, pmu, BUILD) == {"replay"}


def test_replay_counts_each_step_under_its_true_callers(guest):
    expected = write_recording(guest, 2)
    assert by_caller(imported(guest, BRPROF, 2)) == expected
