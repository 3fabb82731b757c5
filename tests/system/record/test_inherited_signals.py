# SPDX-License-Identifier: BSD-2-Clause
"""brprof works whatever signal dispositions its parent leaves it."""

import platform

import pytest

from harness.paths import PROGRAMS
from harness.unwind import stacks_of
from harness.workloads import compile_c


@pytest.mark.skipif(platform.machine() != "x86_64", reason="look-ahead is for x86-64")
def test_running_process_is_unwound_though_sigchld_is_ignored(tools, programs):
    paths = compile_c(PROGRAMS / "paths.c", programs / "paths-for-sigchld")
    program = tools.start(paths, "ratio", "100000000")
    result = tools.check("env", "--ignore-signal=CHLD", tools.brprof_path, "record",
                         "-o", tools.profile_path, "--source", "lookahead",
                         "--pid", program.pid, "--duration", "3s")

    assert "crashed" not in result.stderr
    assert any(not stack.get("truncated") for stack in stacks_of(tools.export().json))
