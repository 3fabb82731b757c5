# SPDX-License-Identifier: BSD-2-Clause
"""import keeps what is whole of a damaged recording, and refuses what is none."""

import random

import pytest

from harness.perf_file import RECORD_COMPRESSED, as_file, as_pipe, compress, encode_records
from harness.perf_records import RECORD_SAMPLE, Encoder
from harness.recording import Context, Entry, running_app

SAMPLES = 5


def example():
    recording = running_app()
    recording.sample([Entry(0x2100, 0x2000)] * 4, chain=[Context.USER, 0x2000], times=SAMPLES)
    return recording


SAMPLE_SIZE = len(encode_records(example())[-1])


def try_import(tools, data):
    return tools.try_brprof("import", "-o", tools.profile_path, tools.write("perf.data", data))


@pytest.mark.parametrize("missing, whole", [
    (0, 5), (1, 4), (SAMPLE_SIZE - 8, 4), (SAMPLE_SIZE - 3, 4), (SAMPLE_SIZE, 4),
    (4 * SAMPLE_SIZE + 1, 0),
])
def test_killed_perf_leaves_its_whole_samples_and_a_warning(tools, missing, whole):
    data = as_file(example(), killed=True)
    profile = tools.replay(data[:len(data) - missing])
    assert (profile.totals["samples"], profile.totals["branches"]) == (whole, 4 * whole)
    assert "cut short" in profile.log


@pytest.mark.parametrize("data, whole", [
    (as_file(example())[:-20], 5),
    (as_file(example())[:len(as_file(example(), killed=True)) - 9], 4),
    (as_pipe(example())[:-9], 4),
    (as_pipe(example()) + b"failed to write perf data, error: Broken pipe\n", 5),
], ids=["in the features", "in the data", "in a pipe", "by perf's error text"])
def test_recording_that_is_cut_keeps_its_whole_samples(tools, data, whole):
    profile = tools.replay(data)
    assert profile.totals["samples"] == whole
    assert "cut short" in profile.log


def test_recording_of_a_real_killed_perf_is_read(tools, spin):
    path = tools.directory / "killed.data"
    perf = tools.start("perf", "record", "--no-bpf-event", "-e", "cpu-clock", "-F", 999, "-g",
                       "-m", 2, "-o", path, "--", spin, "main=300", "wait")
    perf.wait_for_output("waiting")
    perf.kill()
    profile = tools.replay(path)
    assert profile.samples_in("in_main") > 0
    assert "cut short" in profile.log


def test_file_that_ends_before_its_data_is_refused_at_every_length(tools):
    recording = example()
    head = as_file(recording, data=b"", killed=True)
    for length in range(0, len(head), 7):
        assert "perf.data" in try_import(tools, head[:length]).complaint(), length
    assert not list(tools.directory.glob("profile*"))


def test_malformed_sample_is_counted_and_the_rest_are_kept(tools):
    recording = example()
    records = encode_records(recording)
    records.insert(3, Encoder().frame(RECORD_SAMPLE, records[-1][8:-16]))
    profile = tools.replay(as_file(recording, data=b"".join(records)))
    assert profile.totals["samples"] == SAMPLES
    assert profile.totals["lost"]["malformed_records"] == 1
    assert "malformed" in profile.log


@pytest.mark.parametrize("seed", range(18))
def test_corrupt_recording_gives_a_sound_profile_or_one_line(tools, seed):
    recording, chance = example(), random.Random(seed)
    packed = compress(b"".join(encode_records(recording)), RECORD_COMPRESSED)
    data = bytearray([as_file(recording), as_pipe(recording),
                      as_file(recording, data=packed)][seed % 3])
    for _ in range(12):
        data[chance.randrange(16, len(data))] = chance.choice([0, 1, 0x7f, 0x80, 0xff])

    result = try_import(tools, bytes(data))
    if result.status == 0:
        assert tools.export().totals["samples"] <= SAMPLES
    else:
        assert "cannot import" in result.complaint()


@pytest.mark.unprivileged
@pytest.mark.parametrize("data, words", [
    (b"", "empty"), (b"#!/bin/sh\n" * 50, "not a perf.data"), (b"PERFFILE" + bytes(200), "older"),
    (b"SQLite format 3\0" + bytes(200), "needs no import"),
], ids=["empty", "text", "version 1", "profile"])
def test_file_that_is_no_recording_gets_one_line_and_spares_the_old_profile(tools, data, words):
    tools.profile_path.write_text("precious")
    assert words in try_import(tools, data).complaint()
    assert [path.read_text() for path in tools.directory.glob("profile*")] == ["precious"]


@pytest.mark.unprivileged
@pytest.mark.parametrize("path, words", [
    ("missing.data", "No such file"), ("logs", "directory"), ("/dev/zero", "not a perf.data"),
])
def test_path_that_is_no_recording_is_named(tools, path, words):
    complaint = tools.try_brprof("import", path).complaint()
    assert path in complaint and words in complaint
