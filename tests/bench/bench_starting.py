# SPDX-License-Identifier: BSD-2-Clause
"""What recording costs before and after the command itself."""

from harness.process import Word
from harness.tools import Tools
from .figures import MB, heading, row, spread
from .usage import run_measured

ROUNDS = 11


def bench_starting(tools: Tools) -> None:
    record: list[Word] = [tools.brprof_path, "record", "-o", tools.profile_path]
    commands: dict[str, list[Word]] = {
        "brprof record": record,
        "with --source stacks": [*record, "--source", "stacks"],
        "perf record, dwarf": ["perf", "record", "--event=cpu-clock", "--call-graph=dwarf",
                               "--no-buildid-cache", "--no-bpf-event",
                               "--output", tools.directory / "peer.data"],
    }
    rounds = [[run_measured(*command, "--", "true") for command in commands.values()]
              for _ in range(ROUNDS)]

    heading("Recording `true`", "seconds", "CPU seconds", "peak MB")
    for name, runs in zip(commands, zip(*rounds)):
        row(name, spread(run.seconds for run in runs), spread(run.cpu_seconds for run in runs),
            max(run.peak for run in runs) / MB)
