# SPDX-License-Identifier: BSD-2-Clause
"""import reads perf.data in every form that people have it in."""

import pytest

from harness.perf_file import (RECORD_COMPRESSED, RECORD_COMPRESSED2, as_file, as_pipe, compress,
                               encode_records)
from harness.perf_records import Encoder
from harness.recording import PLAIN_FIELDS, Context, Entry, Event, Field, Type, running_app
from harness.workloads import build_id

SAMPLES = 40
ENTRIES = [Entry(0x2100, 0x2000, Type.COND, mispredicted=True, in_transaction=True, cycles=0x1234),
           Entry(0x1010, 0x2000, Type.CALL, predicted=True, aborted=True, cycles=3),
           Entry(0x1020, 0x1000, spec=1)]


def example(*events):
    recording = running_app(*events)
    recording.sample(ENTRIES, chain=[Context.USER, 0x2000, 0x1015], times=SAMPLES)
    return recording


def check_example(profile):
    assert profile.totals["dropped"] == {"wrong_path": SAMPLES}
    assert profile.counts("edges", "cycles") == {(0x2100, 0x2000): 0x1234 * SAMPLES,
                                                 (0x1010, 0x2000): 3 * SAMPLES}
    for field in "mispredicted", "in_transaction":
        assert profile.counts("edges", field) == {(0x2100, 0x2000): SAMPLES}
    for field in "predicted", "aborted":
        assert profile.counts("edges", field) == {(0x1010, 0x2000): SAMPLES}
    assert profile.by_caller("edges")[(0x1010, 0x2000), ()] == SAMPLES
    assert profile.stacks() == {(0x2000, 0x1015): SAMPLES}
    assert profile.process(comm="app")["edges"][0]["from"]["file"] == "/nowhere/app"
    assert "warning" not in profile.log


@pytest.mark.parametrize("layout", [as_file, as_pipe])
@pytest.mark.parametrize("encoder", [
    Encoder(), Encoder(big_endian=True), Encoder(attribute_size=80), Encoder(attribute_size=256),
], ids=["plain", "big-endian", "80-byte attributes", "256-byte attributes"])
def test_every_layout_gives_the_same_counts(tools, layout, encoder):
    profile = tools.replay(layout(example(), encoder))
    check_example(profile)
    assert profile.json["windows"][0]["host"] == "testhost"


@pytest.mark.parametrize("layout", [as_file, as_pipe])
def test_standard_input_is_read_and_leaves_no_copy_behind(tools, layout):
    spool = tools.directory / "spool"
    spool.mkdir()
    tools.brprof("import", "-", stdin=layout(example()), env={"TMPDIR": str(spool)})
    check_example(tools.export())
    assert not list(spool.iterdir())


@pytest.mark.parametrize("layout, kind", [(as_file, RECORD_COMPRESSED),
                                          (as_pipe, RECORD_COMPRESSED2)])
def test_records_that_straddle_zstd_pieces_are_whole(tools, layout, kind):
    recording = example()
    data = compress(b"".join(encode_records(recording)), kind)
    check_example(tools.replay(layout(recording, data=data)))


def test_fields_that_do_not_matter_are_stepped_over(tools):
    fields = Field(sum(Field)) & ~Field.IDENTIFIER
    check_example(tools.replay(example(Event(fields=fields), Event("instructions", fields=fields))))


def test_records_of_unknown_kinds_and_odd_sizes_are_stepped_over(tools):
    recording = example()
    data = Encoder().frame(60, b"odd").join(encode_records(recording))
    check_example(tools.replay(as_file(recording, data=data)))


def test_each_sample_of_each_event_counts_in_that_events_window(tools):
    recording = example(Event(), Event("page-faults", fields=PLAIN_FIELDS, period=7))
    recording.sample(ip=0x3000, event=1, times=3)
    profile = tools.replay(recording)
    assert profile.totals["samples"] == SAMPLES + 3
    assert {window["event"]: (window["totals"]["samples"], window["mean_period"])
            for window in profile.json["windows"]} == {"cycles": (SAMPLES, 1000),
                                                       "page-faults": (3, 7)}


def test_directory_with_a_file_for_each_thread_is_one_recording(tools):
    recording = example()
    records = encode_records(recording)
    directory = tools.directory / "threads"
    directory.mkdir()
    (directory / "data").write_bytes(as_file(recording, data=records[0]))
    (directory / "data.0").write_bytes(b"".join(records[2::2]))
    (directory / "data.1").write_bytes(b"".join(records[1::2]))
    check_example(tools.replay(directory))


def test_what_perf_lost_is_reported(tools):
    recording = example()
    recording.lose(12)
    assert tools.replay(recording).totals["lost"]["recorder_lost"] == 12


def test_recording_with_no_samples_gives_an_empty_profile_and_a_warning(tools):
    profile = tools.replay(running_app())
    assert (profile.totals["samples"], profile.processes) == (0, [])
    assert profile.json["source"] == "replay"
    assert "no samples" in profile.log


@pytest.mark.parametrize("options", [[], ["-z"], ["--threads"]], ids=["plain", "zstd", "threads"])
def test_recording_by_perf_has_perfs_samples_and_names(tools, spin, options):
    path = tools.directory / "real.data"
    tools.check("perf", "record", "--no-buildid-cache", "--no-bpf-event", "-e", "cpu-clock:u",
                "-F", 999, "-g", *options, "-o", path, "--", spin, "main=60", "child=60")
    script = tools.check("perf", "script", "-F", "pid,ip,sym", "-i", path).stdout
    samples = [sample.split() for sample in script.strip().split("\n\n")]

    profile = tools.replay(path)
    assert profile.totals["samples"] == len(samples)
    assert profile.pids() == {int(sample[0]) for sample in samples}
    for function in "in_main", "in_child":
        assert profile.samples_in(function) == sum(function in sample for sample in samples) > 0
    assert build_id(spin) in {place.get("build_id") for stack in profile.all("stacks")
                              for place in stack["frames"]}


def test_perf_can_be_piped_in(tools, spin):
    tools.check("sh", "-c", 'perf record --no-bpf-event -e cpu-clock -F 999 -g -o - -- "$1" main=60'
                ' | "$0" import -', tools.brprof_path, spin)
    assert tools.export().samples_in("in_main") > 0
