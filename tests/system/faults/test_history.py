# SPDX-License-Identifier: BSD-2-Clause
"""The history on a disk that is slow or full, in a file that is bad, and as it grows old."""

import os
import re
import signal
import socket
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from harness.recording import Entry, running_app
from harness.users import ALICE
from harness.varlink import request
from harness.waiting import PATIENCE, wait_for
from .rig import (BRISK, DAY, SECOND, Worker, children, limits, query, recording_of,
                  settled_samples, stored_samples, wait_for_growth, wait_for_history)


def find_writer(daemon, but):
    for pid in set(children(daemon.process.pid)) - set(but):
        with suppress(OSError):
            if any(link.readlink().name == "reserve" for link in Path(f"/proc/{pid}/fd").iterdir()):
                return pid


def test_stuck_writer_delays_no_drain_scrape_query_or_watchdog(daemon, tools, spin):
    target = Worker.start(tools, spin)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tools.directory / "notify"))
        manager.settimeout(PATIENCE)
        daemon.start("--pid", target.pid, *BRISK,
                     env={"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "400000"})
        # The daemon would block on a full queue of notices, so each wait reads them.
        wait_for(lambda: manager.recv(4096) and daemon.status()["history"]["size"], "the history")
        with closing(sqlite3.connect(daemon.state / "history.db", PATIENCE)) as lock:
            lock.execute("BEGIN IMMEDIATE")
            # One that began before the lock may have written already, and be about to end.
            earlier = children(daemon.process.pid)
            writer = wait_for(lambda: manager.recv(4096) and find_writer(daemon, but=earlier),
                              "a writer")
            os.kill(writer, signal.SIGSTOP)

        # More than the socket can have queued.
        for _ in range(int(Path("/proc/sys/net/unix/max_dgram_qlen").read_text()) % 16 + 4):
            wait_for(lambda: b"WATCHDOG=1" in manager.recv(4096), "the watchdog")
    target.work()
    samples = settled_samples(daemon)
    assert daemon.metrics()["brprof_samples_total"] == samples > stored_samples(daemon)
    wait_for_history(daemon, samples)

    os.kill(writer, signal.SIGKILL)
    wait_for(lambda: stored_samples(daemon) == samples, "the next writer")
    wait_for_history(daemon, samples)


def start_on(disk, daemon, tools, *options):
    daemon.state = disk.path / "state"
    return daemon.adopt(tools.start(*disk.enter, *daemon.command(*options)))


def fill_until_writes_fail(disk, daemon):
    wait_for(lambda: disk.fill() or daemon.metrics()["brprof_history_failing"], "a failed write")


@pytest.mark.parametrize("from_the_start", [False, True], ids=["later", "from the start"])
def test_full_disk_stops_only_the_writing_and_that_resumes(daemon, tools, spin, disk,
                                                           from_the_start):
    target = Worker.start(tools, spin)
    if from_the_start:
        disk.fill()
    start_on(disk, daemon, tools, "--pid", target.pid, *BRISK)
    target.work()
    before = settled_samples(daemon)
    fill_until_writes_fail(disk, daemon)
    target.work()
    wait_for(lambda: disk.fill() or daemon.metrics()["brprof_history_failed_writes_total"] > 3,
             "more failed writes")
    samples = settled_samples(daemon)
    assert samples > before
    wait_for_history(daemon, samples)
    wait_for(lambda: disk.fill() or "not being written" in tools.brprof(
        "status", "--socket", daemon.socket).stdout, "the warning")

    disk.empty()
    daemon.process.wait_for_output("being written again")
    wait_for(lambda: tools.run(*disk.enter, "sqlite3", daemon.state / "history.db",
                               "SELECT sum(samples) FROM counts").stdout == f"{samples}\n",
             "the counts on the disk")
    wait_for_history(daemon, samples)


def test_old_windows_are_pruned_on_a_full_disk_and_that_makes_room(daemon, tools, spin, disk):
    large = running_app()
    for pid in range(1, 3000):
        large.sample(pid=pid)
    start_on(disk, daemon, tools, "--replay", tools.write("large.data", large)).stop()
    start_on(disk, daemon, tools, "--pid", Worker.start(tools, spin).pid, *BRISK)
    wait_for(lambda: disk.fill() or disk.give_back_reserve()
             or daemon.metrics()["brprof_history_failing"], "a failed write")
    size = daemon.metrics()["brprof_history_bytes"]
    assert daemon.call("ListProcesses", pid=7)["processes"]

    daemon.reload("[history]\nmax_age = 1s\n")
    wait_for(lambda: not daemon.metrics()["brprof_history_failing"]
             and daemon.metrics()["brprof_history_bytes"] < size / 2, "the room")
    assert not daemon.call("ListProcesses", pid=7)["processes"]


def overwrite(path, at, size):
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(b"\xa5" * size)


def flip_a_count(path):
    (data,), = query(path, "SELECT data FROM counts ORDER BY rowid LIMIT 1")
    changed = data[:-6] + bytes([data[-6] ^ 1]) + data[-5:]
    query(path, f"UPDATE counts SET data = x'{changed.hex()}' WHERE data = x'{data.hex()}'")


def inflate_a_row(path):
    """The schema's last row claims 4 GiB, which SQLite 3.40 reports as a lack of memory."""
    with open(path, "r+b") as file:
        file.seek(int.from_bytes(file.read(107)[105:], "big"))
        file.write(bytes.fromhex("8fffffff7f 01 a000"))


USELESS = {
    "no database": (lambda path: path.write_text("precious" * 1000), "not a brprof profile"),
    "newer": (lambda path: query(path, "PRAGMA user_version = 99"), "format 99"),
    "cut short": (lambda path: os.truncate(path, 9000), "malformed"),
}


def damage_history(daemon, damage):
    """Give the bytes of a damaged history that had 3 samples, to which the daemon has added 5."""
    daemon.replay(recording_of(3)).stop()
    damage(daemon.state / "history.db")
    damaged = (daemon.state / "history.db").read_bytes()
    daemon.replay(recording_of(5))
    return damaged


def reports(daemon, tools):
    return daemon.process.stderr, tools.brprof("status", "--socket", daemon.socket).stdout


@pytest.mark.parametrize("kind", USELESS)
def test_history_that_is_of_no_use_is_set_aside_untouched_and_reported(daemon, tools, kind):
    damage, words = USELESS[kind]
    damaged = damage_history(daemon, damage)
    aside = daemon.state / "history.aside1.db"

    assert aside.read_bytes() == damaged
    assert all(words in text and str(aside) in text for text in reports(daemon, tools))
    assert daemon.metrics()["brprof_history_set_aside_total"] == 1
    assert daemon.profile().totals["samples"] == stored_samples(daemon) == 5


def overwrite_an_index(path):
    (page,), = query(path, "SELECT rootpage FROM sqlite_master WHERE name = 'counts_by_window'")
    overwrite(path, 4096 * (page - 1), 4096)


BROKEN = {
    "row of 4 GiB": inflate_a_row,
    "header": lambda path: overwrite(path, 0, 100),
    "index": overwrite_an_index,
}


@pytest.mark.parametrize("kind", BROKEN)
def test_history_with_a_broken_structure_is_salvaged_and_kept_beside_the_new(daemon, tools, kind):
    damaged = damage_history(daemon, BROKEN[kind])

    assert (daemon.state / "history.aside1.db").read_bytes() == damaged
    assert all("was repaired" in text for text in reports(daemon, tools))
    assert daemon.profile().totals["samples"] == stored_samples(daemon) == 3 + 5


def test_one_flipped_bit_in_an_old_window_costs_only_its_row(daemon, tools):
    daemon.replay(recording_of(3)).stop()
    daemon.replay(recording_of(40)).stop()
    flip_a_count(daemon.state / "history.db")
    daemon.replay(recording_of(5))
    metrics = daemon.metrics()

    assert all("3 samples are lost" in text for text in reports(daemon, tools))
    assert daemon.profile().totals["samples"] == stored_samples(daemon) == 40 + 5
    assert daemon.profile().totals["lost"] == {"damaged_samples": 3}
    assert metrics["brprof_history_repairs_total"] == 1
    assert metrics["brprof_history_damaged_samples_total"] == 3
    assert metrics["brprof_history_set_aside_total"] == 0 and not list(daemon.state.glob("*aside*"))


def test_only_the_last_three_bad_histories_are_kept(daemon):
    daemon.state.mkdir()
    for number in range(1, 4):
        (daemon.state / f"history.aside{number}.db").write_text(str(number))
    (daemon.state / "history.db").write_text("0" * 1000)
    daemon.replay(recording_of(1))
    assert [path.read_text()[0] for path in sorted(daemon.state.glob("*aside*"))] == list("012")


@pytest.mark.parametrize("flush_interval", ["100ms", "1h"])
def test_query_that_meets_damage_gets_the_rest_and_has_it_repaired(daemon, tools, flush_interval):
    daemon.replay(recording_of(3)).stop()
    daemon.replay(recording_of(40), "--flush-interval", flush_interval)
    flip_a_count(daemon.state / "history.db")

    for profile in daemon.profile(), tools.export("-i", daemon.download("download")):
        assert (profile.totals["samples"], profile.totals["lost"]) == (40, {"damaged_samples": 3})
    daemon.reload("")
    daemon.process.wait_for_output("was repaired")
    assert daemon.profile().totals["samples"] == stored_samples(daemon) == 40


def test_deletions_are_logged_at_once_and_then_summed_up(daemon, tools, spin):
    target = Worker.start(tools, spin)
    daemon.start("--pid", target.pid, *BRISK, "--max-age", "1s")
    target.work()
    samples = settled_samples(daemon)
    wait_for(lambda: daemon.metrics()["brprof_history_pruned_windows_total"] > 10
             and not stored_samples(daemon), "the pruning")
    assert daemon.process.stderr.count("deleted") == 1

    pruned = daemon.metrics()["brprof_history_pruned_windows_total"]
    lines = re.findall(r"deleted (\d+) windows? with (\d+) samples up to .* older than max_age",
                       daemon.stop().stderr)
    assert len(lines) == 2 and sum(int(windows) for windows, _ in lines) >= pruned
    assert sum(int(deleted) for _, deleted in lines) == samples > 0


@pytest.mark.parametrize("removed", ["", "history.db"], ids=["directory", "file"])
def test_what_was_removed_of_the_state_is_made_again(daemon, tools, spin, removed):
    target = Worker.start(tools, spin)
    daemon.start("--pid", target.pid, *BRISK)
    wait_for(lambda: daemon.status()["history"]["size"], "the history")
    (daemon.state / removed).rename(tools.directory / "removed")
    wait_for(lambda: (daemon.state / "history.db").exists(), "a new history")
    target.work()
    samples = settled_samples(daemon)

    wait_for(lambda: stored_samples(daemon) == samples, "the counts on the disk")
    assert samples > 0 and daemon.state.stat().st_mode & 0o777 == 0o700
    assert "another brprofd" in tools.run(*daemon.command("--pid", target.pid)).stderr


@pytest.mark.parametrize("files", [[""], ["", "-wal"], ["", "-shm"], ["", "-wal", "-shm"]],
                         ids=" ".join)
def test_copy_of_the_history_is_read_from_a_folder_that_cannot_be_written(daemon, tools, files):
    history, folder = daemon.state / "history.db", tools.directory / "odd ?#%20 folder"
    daemon.replay(recording_of(3)).stop()
    # While this reader is there, the second recording stays in the log.
    with closing(sqlite3.connect(history)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM windows").fetchall()
        daemon.replay(recording_of(5)).stop()
        folder.mkdir(0o755)
        for suffix in files:
            tools.check("install", "-m644", f"{history}{suffix}", folder)

    profile = tools.export("-i", folder / "history.db", user=ALICE)
    assert profile.totals["samples"] == (3 + 5 if "-wal" in files else 3)


def test_old_windows_are_merged_and_queries_see_each_count_once(daemon, tools, spin):
    target = Worker.start(tools, spin)
    daemon.start("--pid", target.pid, *BRISK, "--merge-after", "400ms")
    for _ in range(4):
        target.work()
        samples = settled_samples(daemon)
        wait_for_history(daemon, samples)
    stacks = daemon.profile().stacks()
    merged = daemon.metrics()["brprof_history_merged_windows_total"]
    while daemon.metrics()["brprof_history_merged_windows_total"] < merged + 8:
        wait_for_growth(daemon, "brprof_history_merged_windows_total")
        assert daemon.profile().stacks() == stacks
    assert daemon.profile().samples_in("in_main") > 0


def test_window_that_grows_large_is_written_early(daemon, tools, spin):
    target = tools.start(spin, "wander")
    daemon.start("--pid", target.pid, "--source", "stacks", "-F", 5000, "--flush-interval", "1h",
                 "--drain-interval", "100ms")
    wait_for(lambda: limits(daemon)["open_window"], "a large window")
    target.kill()
    wait_for(lambda: stored_samples(daemon), "the write")


def test_second_replay_takes_the_new_date_and_counts_once(daemon, tools, meddler):
    recorded = tools.write("perf.data", recording_of(3))
    meddler.knobs[meddler.DATE_SHIFT] = -3 * DAY
    daemon.start("--replay", recorded, env=meddler.env).stop()
    (first,), = query(daemon.state / "history.db", "SELECT end_time FROM windows")

    daemon.replay(recorded, "--max-age", "1d")
    (second,), = query(daemon.state / "history.db", "SELECT end_time FROM windows")
    assert second - first >= 3 * DAY * SECOND
    assert daemon.profile().totals["samples"] == daemon.profile(since="1h").totals["samples"] == 3
    assert not daemon.profile(until="1h").processes


def test_query_that_runs_out_of_memory_says_so_and_costs_nothing_else(daemon):
    recording = running_app()
    recording.sample(times=3)
    for first in range(0, 200000, 100):
        recording.sample([Entry(0x2000 + n, 0x1000 + n) for n in range(first, first + 100)], pid=7)
    daemon.replay(recording, "--query-memory", "4M", "--flush-interval", "100ms")
    with daemon.connect() as client:
        reply = client.exchange(request("HotBranches"))
        assert client.call("Status")["limits_reached"] == {"query_memory": 1}
    assert reply["error"] == "io.brprof.Failed" and "narrow it" in reply["parameters"]["reason"]
    assert daemon.profile(comm="app").totals["samples"] == 3
    assert daemon.metrics()["brprof_history_set_aside_total"] == 0


def test_sqlite_running_out_of_memory_is_not_taken_for_damage(daemon):
    daemon.replay(recording_of(3)).stop()
    query(daemon.state / "history.db", "UPDATE windows SET reason = hex(zeroblob(20000000))")
    daemon.replay(recording_of(5), "--query-memory", "4M")
    with daemon.connect() as client:
        assert "narrow it" in client.exchange(request("GetProfile"))["parameters"]["reason"]
    assert daemon.metrics()["brprof_history_set_aside_total"] == 0


def test_history_is_read_from_a_full_disk(daemon, tools, disk):
    daemon.replay(recording_of(3)).stop()
    tools.check(*disk.enter, "cp", daemon.state / "history.db", disk.path)
    disk.fill()

    tools.check(*disk.enter, tools.brprof_path, "merge", "-o", tools.profile_path,
                disk.path / "history.db")
    assert tools.export().totals["samples"] == 3
