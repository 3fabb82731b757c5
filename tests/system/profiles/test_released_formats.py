# SPDX-License-Identifier: BSD-2-Clause
"""What a release stored opens whole.

data/format-1.tar.xz was written by commit 66553aa, which profiled gzip. Each NAME.json is that
commit's own export of NAME.

    recorded.brprof    by `record`, with look-ahead
    history.db         by a daemon whose event was cpu-clock, task-clock and cpu-clock again; one of
                       its merged windows spans another, and it has a capture
    early.db           a copy of that history from before any window was merged
    download.brprof    a Download from that daemon
    capture.brprof     the file of that capture
    imported.brprof    by `import` of perf.data, which is made up: its process renames itself
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness.recording import running_app
from harness.released import assert_whole, unpack_format_1
from harness.users import ALICE


@pytest.fixture
def old(tools):
    return unpack_format_1(tools)


def ask(path, statement):
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
        return database.execute(statement).fetchone()[0]


def assert_history_is_whole(tools, old, *source, **options):
    capture = ask(old / "history.db", "SELECT max(capture) FROM windows")
    for name, filters in ("history.db", ()), ("history.db.capture", ("--capture", capture)):
        assert_whole(tools.export(*source, *filters, **options).json,
                     json.loads((old / f"{name}.json").read_text()))


def test_profile_and_history_are_read_whole_and_left_as_they_are(tools, old):
    before = {path: path.read_bytes() for path in old.glob("*.*")}

    assert_whole(tools.export("-i", "recorded.brprof", user=ALICE).json,
                 json.loads((old / "recorded.brprof.json").read_text()))
    assert_history_is_whole(tools, old, "-i", "history.db", user=ALICE)
    assert {path: path.read_bytes() for path in old.glob("*.*")} == before


def test_daemon_upgrades_the_history_and_adds_to_it(tools, daemon, old):
    daemon.state.mkdir()
    history = Path(shutil.copyfile(old / "history.db", daemon.state / "history.db"))
    samples = ask(history, "SELECT sum(samples) FROM counts")
    end = ask(history, "SELECT max(end_time) FROM windows") // 10**9 + 1
    recording = running_app()
    recording.sample(times=7)

    daemon.replay(recording, "--merge-after", "300d")
    assert_history_is_whole(tools, old, "-i", history, "--until", f"@{end}")
    assert daemon.profile(until=f"@{end}").stacks() == tools.export("-i", "history.db").stacks()
    assert "history" not in daemon.stop().stderr
    assert ask(history, "PRAGMA user_version") == 2
    assert ask(history, "SELECT sum(samples) FROM counts") == samples + 7
    assert sorted(path.name for path in daemon.state.glob("*.db")) == ["history.db"]

    tools.brprof("merge", "-o", "all", history, "history.db", "early.db")
    assert ask(old / "all", "SELECT sum(samples) FROM counts") == samples + 7


@pytest.mark.unprivileged
@pytest.mark.parametrize("others", [[], ["early.db"], ["capture.brprof", "early.db"]], ids=str)
def test_merging_the_history_with_parts_of_it_gives_the_history(tools, old, others):
    for files in ["history.db", *others], [*others, "history.db"]:
        tools.brprof("merge", "-o", "merged", *files)
        assert ask(old / "merged", "SELECT sum(samples) FROM counts") == (
            ask(old / "history.db", "SELECT sum(samples) FROM counts"))
        assert tools.export("-i", "merged").totals == tools.export("-i", "history.db").totals


@pytest.mark.unprivileged
def test_download_is_not_merged_with_windows_that_it_holds_unmarked(tools, old):
    assert "cannot be summed exactly" in tools.try_brprof(
        "merge", "-o", "merged", "download.brprof", "early.db").complaint()

    tools.brprof("merge", "-o", "merged", "download.brprof", "recorded.brprof")
    assert tools.export("-i", "merged").totals["samples"] == sum(
        ask(old / name, "SELECT sum(samples) FROM counts")
        for name in ("download.brprof", "recorded.brprof"))


def test_recording_that_both_releases_imported_counts_once(tools, old):
    samples = tools.replay(old / "perf.data").totals["samples"]

    for files in ("imported.brprof", tools.profile_path), (tools.profile_path, "imported.brprof"):
        tools.brprof("merge", "-o", "merged", *files)
        merged = tools.export("-i", "merged")
        assert merged.totals["samples"] == samples == 3 + 5
        assert sorted(process["comm"] for process in merged.processes) == ["app", "renamed"]
