# SPDX-License-Identifier: BSD-2-Clause
"""The daemon's upgrade of a history of format 1, when it is killed or runs out of disk."""

import json
import os
import random
import shutil

from harness.released import assert_whole, unpack_format_1
from harness.waiting import wait_for
from .rig import STACKS, Meddler, Worker, group_has_ended, query

KILLS = 12
UNMERGED = ("--merge-after", "300d", "--max-age", "3000d")


def assert_same_export(tools, old, path):
    end = query(old / "reference.db", "SELECT max(end_time) FROM windows")[0][0] // 10**9 + 1
    assert_whole(tools.export("-i", path, "--until", f"@{end}").json,
                 json.loads((old / "history.db.json").read_text()))


def unpack(tools):
    old = unpack_format_1(tools)
    shutil.copyfile(old / "history.db", old / "reference.db")
    return old


def version(path):
    return query(path, "PRAGMA user_version")[0][0]


def test_upgrade_that_is_killed_within_any_write_loses_nothing(daemon, tools, spin, meddler):
    old = unpack(tools)
    options = ("--pid", Worker.start(tools, spin).pid, *STACKS, *UNMERGED)
    history = daemon.state / "history.db"

    def restore():
        shutil.rmtree(daemon.state, ignore_errors=True)
        daemon.state.mkdir()
        shutil.copyfile(old / "history.db", history)

    def finish_upgrade():
        daemon.start(*options, env=meddler.env)
        wait_for(lambda: daemon.status()["history"].get("size"), "the first writer")
        writes = -meddler.knobs[Meddler.FATAL_WRITE]
        assert "history" not in daemon.stop().stderr
        assert version(history) == 2
        assert_same_export(tools, old, history)
        return writes

    restore()
    writes = finish_upgrade()
    chance = random.Random(int(os.environ.get("BRPROF_SEED", 1)))
    versions = set()

    # The kills are spread over the writes, short of the last ones, whose number may vary.
    for kill in range(KILLS):
        restore()
        progress = (kill + chance.random()) / KILLS
        meddler.knobs[Meddler.FATAL_WRITE] = 1 + int(progress * writes * 0.8)
        process = tools.start(*daemon.command(*options), env=meddler.env)
        assert process.wait().status == -9
        wait_for(lambda: group_has_ended(process.pid), "the workers to die")

        shutil.copytree(daemon.state, old / f"left{kill}")
        assert_same_export(tools, old, old / f"left{kill}/history.db")
        versions.add(version(old / f"left{kill}/history.db"))
        if kill % 3 == 0:
            finish_upgrade()
    assert versions == {1, 2}


def test_upgrade_on_a_full_disk_waits_for_room_and_is_read_meanwhile(daemon, tools, spin, disk):
    old = unpack(tools)
    daemon.state = disk.path / "state"
    history = daemon.state / "history.db"
    tools.check(*disk.enter, "install", "-D", "-m", "600", old / "history.db", history)
    samples = json.loads((old / "history.db.json").read_text())["totals"]["samples"]
    disk.fill()

    daemon.adopt(tools.start(*disk.enter, *daemon.command(
        "--pid", Worker.start(tools, spin).pid, *STACKS, *UNMERGED, "--flush-interval", "100ms")))
    wait_for(lambda: daemon.status()["history"].get("error"), "a failed write")
    assert daemon.profile().totals["samples"] == samples

    disk.empty()
    wait_for(lambda: not daemon.status()["history"].get("error"), "a write that succeeds")
    daemon.stop()
    tools.check(*disk.enter, "cp", "-r", daemon.state, old / "left")
    assert sorted(path.name for path in (old / "left").glob("*.db")) == ["history.db"]
    assert version(old / "left/history.db") == 2
    assert_same_export(tools, old, old / "left/history.db")
