# SPDX-License-Identifier: BSD-2-Clause
"""Runs a build of programs/optimize/server.c: to record it, and to count its taken branches."""

from pathlib import Path

from harness.optimize.callgrind import CALLGRIND, read_counts
from harness.process import Word
from harness.tools import Tools
from .builds import LLVM

MEASURED_REQUESTS = 100_000


def serve(tools: Tools, program: Word, profile: Word) -> None:
    tools.brprof("record", "--source=lookahead", "-F", 4999, "-o", profile, "--", program,
                 30_000_000)


def measure(tools: Tools, program: Path | str) -> tuple[int, str]:
    """The taken jumps and calls, and what the program printed."""
    tools.check(LLVM / "llvm-strip", "--strip-debug", program, "-o", "measured")
    result = tools.check(*CALLGRIND, "--callgrind-out-file=counts", "./measured", MEASURED_REQUESTS)
    return read_counts(tools.directory / "counts").taken, result.stdout


def assert_improved(tools: Tools, before: Path | str, after: Path | str) -> None:
    (taken, output), (fewer, same) = measure(tools, before), measure(tools, after)
    assert same == output
    assert fewer < 0.96 * taken
