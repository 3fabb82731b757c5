# SPDX-License-Identifier: BSD-2-Clause
"""brprof merge: the sum of its inputs, with no window counted twice."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from harness.recording import Entry, Recording
from harness.waiting import wait_for

LOOP, OTHER = (0x2100, 0x2000), (0x3100, 0x3000)


def machine(tools, host, **processes):
    """A profile in which each process took one branch so many times."""
    recording = Recording()
    recording.host = host.encode()
    for pid, (name, (branch, times)) in enumerate(processes.items(), 1):
        recording.exec(name, pid)
        recording.map(0x1000, 0x10000, f"/nowhere/{name}", pid=pid, build_id=name.encode().hex())
        recording.sample([Entry(*branch)], times=times, pid=pid)
    tools.brprof("import", "-o", host, tools.write("perf.data", recording))
    return host


def merged(tools, *arguments):
    tools.brprof("merge", "-o", tools.profile_path, *arguments)
    return tools.export()


def test_machines_add_up_and_their_processes_stay_apart(tools):
    one = machine(tools, "one", web=(LOOP, 3), db=(OTHER, 5))
    two = machine(tools, "two", web=(LOOP, 7))
    profile = merged(tools, one, two)
    assert profile.counts("edges") == {LOOP: 10, OTHER: 5}
    assert sorted((process["host"], process["comm"]) for process in profile.json["processes"]) == [
        ("one", "db"), ("one", "web"), ("two", "web")]
    files = {edge["from"]["file"] for edge in profile.all("edges")}
    assert files == {"/nowhere/web", "/nowhere/db"}

    again = tools.brprof("merge", "-o", tools.profile_path, tools.profile_path, two, one)
    assert "2 windows were in more than one file" in again.stderr
    assert tools.export().json == profile.json


def test_filtered_parts_of_one_window_join_again(tools):
    whole = machine(tools, "one", web=(LOOP, 3), db=(OTHER, 5))
    tools.brprof("merge", "-o", "web", "--comm=web", whole)
    tools.brprof("merge", "-o", "db", "--build-id", b"db".hex(), whole)
    assert tools.export("-i", "web").counts("edges") == {LOOP: 3}
    assert b"/nowhere/web" not in (tools.directory / "db").read_bytes()
    assert merged(tools, "web", "db", "web").counts("edges") == {LOOP: 3, OTHER: 5}


@pytest.mark.slow
def test_history_before_and_after_its_windows_were_merged_counts_once(tools, daemon, spin):
    def windows(path):
        with closing(sqlite3.connect(path)) as database:
            return database.execute("SELECT count(*), max(grain) FROM windows").fetchone()

    history, early = daemon.state / "history.db", tools.directory / "early.db"
    options = ("--source=stacks", "-F", 499, "--flush-interval=100ms", "--drain-interval=100ms")
    busy = tools.start("sh", "-c", '"$0" main=60000 & sh -c "while :; do :; done"', spin)
    daemon.start("--pid", busy.pid, *options)
    wait_for(lambda: daemon.status()["history"]["size"], "the history")
    wait_for(lambda: windows(history)[0] > 5, "some windows")
    beside = tools.record(*options[:3], "--", spin, "main=100").totals["samples"]
    tools.profile_path.rename(tools.directory / "beside")
    daemon.stop()
    shutil.copy(history, early)

    daemon.start("--pid", busy.pid, *options, "--merge-after=200ms")
    wait_for(lambda: windows(history)[1], "a merged window")
    daemon.stop()
    busy.kill()
    whole = tools.export("-i", history).totals
    assert tools.export("-i", early).totals["samples"] <= whole["samples"]
    assert merged(tools, early, history).totals == merged(tools, history, early).totals == whole
    assert merged(tools, history, "beside").totals["samples"] == whole["samples"] + beside

    tools.brprof("merge", "-o", "part", "--comm=spin", history)
    for files in ("part", early), (early, "part"):
        assert "the same filter" in tools.try_brprof("merge", "-o", "out", *files).complaint()
    assert (merged(tools, "--comm=spin", early, "part").totals["samples"]
            == tools.export("-i", "part").totals["samples"])


def test_bad_input_leaves_the_old_output(tools):
    good = machine(tools, "one", web=(LOOP, 3))
    old = (tools.directory / machine(tools, "out", db=(OTHER, 5))).read_bytes()
    for bad in "absent", tools.write("text", "not a profile"):
        assert str(bad) in tools.try_brprof("merge", "-o", "out", good, bad).complaint()
    assert (tools.directory / "out").read_bytes() == old
    assert "give the files" in tools.try_brprof("merge", "-o", "out").complaint(2)
    assert "would lose" in tools.try_brprof("merge", "-o", good, "--pid=1", good).complaint(2)


def test_temporary_directory_is_left_empty_and_named_if_it_is_missing(tools):
    good = machine(tools, "one", web=(LOOP, 3))
    scratch = tools.directory / "scratch"
    arguments, env = ("merge", "-o", "out", good), {"TMPDIR": str(scratch)}
    assert f"{scratch} (see TMPDIR)" in tools.try_brprof(*arguments, env=env).complaint()

    scratch.mkdir()
    tools.brprof(*arguments, env=env)
    assert tools.export("-i", "out").counts("edges") == {LOOP: 3}
    assert not list(scratch.iterdir())
