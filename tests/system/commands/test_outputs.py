# SPDX-License-Identifier: BSD-2-Clause
"""report and export, and what they make of hostile names and bad profile files."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness.recording import Context, Entry, Recording
from harness.workloads import build_id, file_offsets

HOSTILE = [b'say "hi"\\', b"two\nlines", b"half \xe2\x82", b"\x1b[2J;%s%n\r"]


@pytest.fixture(scope="module")
def profile(module_tools, spin):
    count, repeat = (0x400000 + file_offsets(spin, name).start for name in ("count", "repeat"))
    recording = Recording()
    recording.exec("spin")
    recording.map(0x400000, 0x10000, str(spin), build_id=build_id(spin))
    recording.sample([Entry(count + 8, count + 4)], [Context.USER, count, repeat + 5], times=3)
    recording.sample([Entry(repeat + 8, count)], [Context.USER, repeat])
    module_tools.replay(recording)
    return module_tools.profile_path


def test_report_shows_branches_functions_and_stacks_hottest_first(tools, profile):
    report = tools.brprof("report", "-i", profile).stdout
    assert re.search(r"75.0% +3 .*count\+0x8 +\+0x4.*\n +~25.0% +1 .*repeat\+0x8", report)
    assert re.search(r"75.0% +~75.0% +3 .*count.*\n +~25.0% +~100.0% +1 .*repeat", report)
    assert re.search(r"75.0% +3 +spin +count < repeat", report)


def test_folded_stacks_run_from_the_outermost_frame(tools, profile):
    tools.brprof("export", "--format", "folded", "-i", profile, "-o", "out.folded")
    assert sorted((tools.directory / "out.folded").read_text().splitlines()) == [
        "spin;repeat 1", "spin;repeat;count 3"]


def test_output_that_cannot_be_written_is_a_failure(tools, profile):
    assert "No space" in tools.try_brprof(
        "export", "--format", "json", "-i", profile, "-o", "/dev/full").complaint()


def test_hostile_names_leave_every_output_valid(tools, daemon):
    recording = Recording()
    recording.host = HOSTILE[2]
    for pid, name in enumerate(HOSTILE, 1):
        recording.exec(name, pid=pid)
        recording.map(0x1000, 0x1000, b"/nowhere/" + name, pid=pid)
        recording.sample([Entry(0x1010, 0x1000)], pid=pid)
    daemon.replay(recording, "--breakdown", "comm")

    names = {'say "hi"\\', "two\nlines", "half \ufffd\ufffd", "\x1b[2J;%s%n\r"}
    for found in tools.replay(recording), daemon.profile():
        assert {process["comm"] for process in found.processes} == names
    metrics = daemon.metrics()
    assert set(metrics.by("brprof_comm_samples_total", "comm")) - {"other"} == names
    tools.check("promtool", "check", "metrics", stdin=metrics.text.encode())

    folded = tools.brprof("export", "--format", "folded", "-i", tools.profile_path).stdout
    assert re.fullmatch(r"([^;\n]+;[^;\n]+ 1\n){4}", folded)
    for text in (folded, tools.brprof("report", "-i", tools.profile_path).stdout,
                 tools.brprof("status", "--socket", daemon.socket).stdout):
        assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("statement, status", [
    ("PRAGMA user_version = 999", 1), ("PRAGMA application_id = 1", 0), ("DROP TABLE counts", 1),
    ("UPDATE counts SET data = substr(data, 1, length(data) / 2)", 1), ("DELETE FROM mappings", 0),
])
def test_damaged_or_newer_profile_gets_a_line(tools, profile, statement, status):
    path = shutil.copy(profile, tools.directory / "damaged")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)
    result = tools.try_brprof("report", "-i", path)
    assert result.status == status and str(path) in result.stderr.splitlines()[0]


@pytest.mark.unprivileged
@pytest.mark.parametrize("content", [b"", b"text" * 500, Recording()],
                         ids=["empty", "text", "perf.data"])
def test_file_that_is_no_profile_gets_one_line(tools, content):
    path = tools.write("wrong", content)
    assert str(path) in tools.try_brprof("report", "-i", path).complaint()
