# SPDX-License-Identifier: BSD-2-Clause
"""The aggregator alone, beside copying the samples out and counting them in user space."""

from pathlib import Path

from harness.model import run_program
from harness.paths import BUILD
from harness.real_recordings import Recordings
from harness.recording import Context, running_app
from harness.tools import Tools
from .figures import heading, row, spread

DEPTH = 32
RECORDINGS = ("skx-lbr32-user", "skl-lbr32-kernel-user", "snb-lbr16-callchain-3.4",
              "power10-bhrb-regs")


def typed_recording(tools: Tools) -> Path:
    """No public recording has types, without which no call or return is replayed."""
    steps, recording = list(run_program(seed=1, length=20000)), running_app()
    for end in range(DEPTH, len(steps), 19):
        recording.sample([step.entry for step in reversed(steps[end - DEPTH:end])],
                         chain=[Context.USER, steps[end - 1].entry.target,
                                *steps[end - 1].callers_after])
    return tools.write("made-up-32-calls-returns.data", recording)


def bench_aggregating(tools: Tools, recordings: Recordings) -> None:
    program = BUILD / "tests/bench/aggregate"
    heading("Aggregating a sample, in ns", "no callers", "2 callers", "ring buffer")
    for path in (*(recordings / f"{name}.data" for name in RECORDINGS), typed_recording(tools)):
        lines = tools.check(program, path).stdout.splitlines()
        row(path.stem, *map(spread, zip(*(map(float, line.split()) for line in lines))))
