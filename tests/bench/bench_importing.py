# SPDX-License-Identifier: BSD-2-Clause
"""`import` and `report` beside `perf report -b`, and how they grow."""

import random
import statistics
import struct
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.real_recordings import Recordings
from harness.recording import Entry, Recording
from harness.tools import Tools
from .figures import MB, heading, number, row, spread
from .usage import Run, run_measured

SAMPLES = 300_000
ROUNDS = 5
DEPTH = 32

RECORD_EXIT, RECORD_SAMPLE, RECORD_ROUND = 4, 9, 68
FINISHED_ROUND = struct.pack("<IHH", RECORD_ROUND, 0, 8)
DATA_SECTION_AT = 40
FEATURES_AT = 72
FIELDS_BEFORE_TIME = 1 << 0 | 1 << 1 | 1 << 16


def records_of(data: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        size, = struct.unpack_from("<H", data, at + 6)
        yield data[at:at + size]
        at += size


def lengthen(original: bytes, samples: int) -> bytes:
    """Repeat a recording's samples, each time later. Its processes no longer exit."""
    attributes_at, = struct.unpack_from("<Q", original, 24)
    fields, = struct.unpack_from("<Q", original, attributes_at + 24)
    time_at = 8 + 8 * (fields & FIELDS_BEFORE_TIME).bit_count()
    start, size = struct.unpack_from("<QQ", original, DATA_SECTION_AT)
    records = list(records_of(original[start:start + size]))
    real = [record for record in records if record[0] == RECORD_SAMPLE]
    times = [struct.unpack_from("<Q", record, time_at)[0] for record in real]
    lap = max(times) - min(times) + 1

    data = bytearray(b"".join(record for record in records
                              if record[0] not in (RECORD_EXIT, RECORD_SAMPLE, RECORD_ROUND)))
    for serial in range(samples):
        laps, index = divmod(serial, len(real))
        data += real[index] if index else FINISHED_ROUND + real[index]
        struct.pack_into("<Q", data, len(data) - len(real[index]) + time_at,
                         times[index] + laps * lap)

    file = bytearray(original[:start] + data + original[start + size:])
    struct.pack_into("<Q", file, DATA_SECTION_AT + 8, len(data))
    for feature in range(int.from_bytes(original[FEATURES_AT:FEATURES_AT + 32],
                                        "little").bit_count()):
        at = start + len(data) + 16 * feature
        struct.pack_into("<Q", file, at, struct.unpack_from("<Q", file, at)[0] + len(data) - size)
    return bytes(file)


def import_and_report(tools: Tools, recording: Path) -> Run:
    runs = (run_measured(tools.brprof_path, "import", "-o", tools.profile_path, recording),
            run_measured(tools.brprof_path, "report", "-i", tools.profile_path))
    return Run(sum(run.seconds for run in runs), sum(run.cpu_seconds for run in runs),
               max(run.peak for run in runs))


def compare(tools: Tools, label: str, recording: Path, rounds: int) -> None:
    ours, perf = zip(*((import_and_report(tools, recording),
                        run_measured("perf", "report", "-b", "--stdio", "-i", recording))
                       for _ in range(rounds)))
    seconds, cpu_seconds, peaks = ([[getattr(run, name) for run in runs] for runs in (ours, perf)]
                                   for name in ("seconds", "cpu_seconds", "peak"))
    for title, times in (f"{label}: s", seconds), ("  CPU s", cpu_seconds):
        row(title, *map(spread, times),
            f"{number(statistics.median(times[1]) / statistics.median(times[0]))} times as fast")
    row("  peak MB", *(max(peak) / MB for peak in peaks), f"{max(peaks[0]) / max(peaks[1]):.0%}")


@pytest.mark.parametrize("name", ["skx-lbr32-user", "snb-lbr16-syswide-3.8"])
def bench_importing(tools: Tools, recordings: Recordings, name: str) -> None:
    heading(f"The samples of {name}, repeated", "import and report", "perf report -b")
    original = (recordings / f"{name}.data").read_bytes()
    for samples in (SAMPLES // 10, SAMPLES):
        recording = tools.write("long.data", lengthen(original, samples))
        compare(tools, f"{samples:,} samples", recording, ROUNDS)
        assert tools.export().totals["samples"] == samples


def bench_distinct_branches(tools: Tools) -> None:
    heading("Made-up samples in which no branch repeats", "import and report", "perf report -b")
    for branches in (32_000, 320_000):
        recording = Recording()
        recording.exec("app")
        recording.map(0x1000, 32 * branches, "/nowhere/app")
        runs = [[Entry(0x1000 + 32 * branch, 0x1010 + 32 * branch)
                 for branch in reversed(range(first, first + DEPTH))]
                for first in range(0, branches, DEPTH)]
        random.Random(1).shuffle(runs)
        for entries in runs:
            recording.sample(entries)
        compare(tools, f"{branches:,} branches", tools.write("wide.data", recording), 3)
