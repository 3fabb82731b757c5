# SPDX-License-Identifier: BSD-2-Clause
"""import counts every sample that it can reach, and says so when there may have been others."""

import os
import shutil

import pytest

from harness.perf_file import as_file, encode_records
from harness.perf_records import Encoder
from harness.recording import Entry, running_app

RECORD_AUXTRACE = 71
SAMPLES = 12


def example():
    recording = running_app()
    recording.sample([Entry(0x1010, 0x1000)], times=SAMPLES)
    return recording


def perf_record_threads(directory):
    return ["perf", "record", "--threads", "--no-buildid-cache", "--no-bpf-event",
            "-e", "cpu-clock:u", "-F", 999, "-o", directory]


def samples_by_perf(tools, directory):
    return len(tools.check("perf", "script", "-F", "ip", "-i", directory).stdout.splitlines())


def parts(directory):
    return sorted(directory.glob("data.*"), key=lambda path: int(path.suffix[1:]))


@pytest.fixture
def threads(tools, spin):
    """perf writes a part for each CPU, and those of the CPUs that ran nothing are empty."""
    directory = tools.directory / "threads"
    tools.check("taskset", "--cpu-list", max(os.sched_getaffinity(0)),
                *perf_record_threads(directory), "--", spin, "main=60")
    if len(parts(directory)) < 2:
        pytest.skip("a recording in several parts needs two CPUs")
    return directory


@pytest.mark.parametrize("numbers, warning", [
    ([1], "lacks 1 of its 2 parts, starting with data.0"),
    ([0, 2], "lacks 1 of its 3 parts, starting with data.1"),
    ([0, 1, 9, 10], "lacks 7 of its 11 parts, starting with data.2"),
])
def test_parts_after_a_gap_are_read_and_the_gap_is_named(tools, numbers, warning):
    recording = example()
    records = encode_records(recording)
    directory = tools.directory / "threads"
    directory.mkdir()
    (directory / "data").write_bytes(as_file(recording, data=b"".join(records[:-SAMPLES])))
    for turn, number in enumerate(numbers):
        (directory / f"data.{number}").write_bytes(b"".join(records[-SAMPLES:][turn::len(numbers)]))
    (directory / "data.1.bak").write_bytes(records[-1])

    profile = tools.replay(directory)
    assert profile.totals["samples"] == SAMPLES
    assert warning in profile.log


def test_directory_without_its_empty_parts_has_all_of_perfs_samples(tools, threads):
    expected = samples_by_perf(tools, threads)
    for part in parts(threads):
        if not part.stat().st_size:
            part.unlink()
    assert tools.replay(threads).totals["samples"] == expected > 0


def test_missing_last_part_is_named(tools, threads):
    last = parts(threads)[-1]
    last.unlink()
    assert f"starting with {last.name};" in tools.replay(threads).log


@pytest.mark.parametrize("name", ["threads", "threads/data", "link"])
def test_header_file_stands_for_its_directory(tools, threads, name):
    (tools.directory / "link").symlink_to("threads/data")
    profile = tools.replay(tools.directory / name)
    assert profile.totals["samples"] == samples_by_perf(tools, threads) > 0
    assert "lacks" not in profile.log


def test_header_file_of_a_killed_perf_stands_for_its_directory(tools, spin):
    directory = tools.directory / "threads"
    perf = tools.start(*perf_record_threads(directory), "-m", 1, "--", spin, "main=300", "wait")
    perf.wait_for_output("waiting")
    perf.kill()
    assert tools.replay(directory / "data").totals["samples"] > 0


def test_header_file_without_its_parts_is_refused(tools, threads):
    shutil.copy(threads / "data", tools.directory / "copy.data")
    for result in (tools.try_brprof("import", "copy.data"),
                   tools.try_brprof("import", "-", stdin=(threads / "data").read_bytes())):
        assert "give the whole directory" in result.complaint()

    for part in parts(threads):
        part.unlink()
    assert "give the whole directory" in tools.try_brprof("import", threads).complaint()


def test_recordings_that_were_joined_together_are_refused(tools):
    (tools.directory / "joined.data").write_bytes(as_file(example()) * 2)
    assert "several recordings" in tools.try_brprof("import", "joined.data").complaint()


def test_hardware_trace_is_named_as_left_out(tools):
    recording, encoder, trace = example(), Encoder(), bytes(64)
    data = encoder.frame(RECORD_AUXTRACE, encoder.words(len(trace), 0, 0, 0, 0)) + trace
    profile = tools.replay(as_file(recording, data=data + b"".join(encode_records(recording))))
    assert profile.totals["samples"] == SAMPLES
    assert "hardware trace" in profile.log


def test_records_that_perf_lost_give_a_warning(tools):
    recording = example()
    recording.lose(7)
    assert "perf lost 7 records" in tools.replay(recording).log
