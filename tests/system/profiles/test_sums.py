# SPDX-License-Identifier: BSD-2-Clause
"""Histories, downloads and captures of real daemons, merged with each other."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from harness.daemon import Daemon
from harness.users import ALICE
from harness.waiting import wait_for

BRISK = ("--source=stacks", "-F", 499, "--flush-interval=100ms", "--drain-interval=100ms")


def ask(path, statement):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchone()[0]


def stored(path, condition="capture IS NULL"):
    return ask(path, "SELECT total(counts.samples) FROM counts JOIN windows ON id = window"
               f" WHERE {condition}")


def merge(tools, *files):
    tools.brprof("merge", "-o", tools.profile_path, *files)
    return tools.export().totals["samples"]


def wait_for_more(daemon, samples=30):
    goal = daemon.profile().totals["samples"] + samples
    wait_for(lambda: daemon.profile().totals["samples"] >= goal, "more samples")


def wait_for_merging(daemon):
    """Until the windows that there are now have been merged."""
    history = daemon.state / "history.db"
    last = ask(history, "SELECT max(id) FROM windows")
    wait_for(lambda: not ask(history, f"SELECT count(*) FROM windows WHERE id <= {last}"
                             " AND NOT grain"), "the merging")


@pytest.fixture
def busy(tools, spin):
    return tools.start(spin, "main")


@pytest.mark.slow
def test_windows_of_a_setting_between_two_of_another_are_all_kept(tools, daemon, busy):
    history = daemon.state / "history.db"
    for event in "cpu-clock", "task-clock", "cpu-clock":
        daemon.start("--pid", busy.pid, *BRISK, "--event", event)
        wait_for_more(daemon)
        daemon.stop()
    # The three runs are moved into one span that is long past, but for the newest window.
    with closing(sqlite3.connect(history)) as database, database:
        database.execute("UPDATE windows SET start_time = 1e18, stored_at = 1"
                         " WHERE id < (SELECT max(id) FROM windows)")
    daemon.start("--pid", busy.pid, *BRISK, "--event=cpu-clock")
    wait_for(lambda: ask(history, "SELECT count(*) FROM windows WHERE grain") >= 2, "the merging")
    daemon.stop()

    assert merge(tools, history) == stored(history) >= 90


@pytest.mark.slow
def test_two_daemons_on_one_machine_add_up(tools, daemon, spin, busy):
    with closing(Daemon(tools, "other")) as other:
        other.start("--pid", tools.start(spin, "main").pid, *BRISK)
        daemon.start("--pid", busy.pid, *BRISK, "--merge-after=500ms")
        wait_for_more(daemon, 100)
        wait_for_merging(daemon)
        daemon.stop()
    histories = [daemon.state / "history.db", other.state / "history.db"]

    assert merge(tools, *histories) == merge(tools, *histories[::-1]) == sum(map(stored, histories))


@pytest.mark.parametrize("flush_interval", ["100ms", "1h"])
@pytest.mark.slow
def test_downloads_and_their_history_hold_each_sample_once(tools, daemon, busy, flush_interval):
    daemon.start("--pid", busy.pid, *BRISK, "--flush-interval", flush_interval,
                 "--merge-after=300ms")
    wait_for_more(daemon)
    early = daemon.download("early")
    wait_for_more(daemon, 200)
    late = daemon.download("late")
    wait_for_more(daemon)
    daemon.stop()
    history = daemon.state / "history.db"

    assert 0 < stored(early) < stored(late) < stored(history)
    assert merge(tools, early, late) == merge(tools, late, early) == stored(late)
    assert merge(tools, late, history) == merge(tools, history, early, late) == stored(history)


@pytest.mark.parametrize("samples", [200, 20], ids=["many windows", "just begun the second"])
@pytest.mark.slow
def test_summed_download_is_read_but_not_merged_with_windows_that_it_may_hold(tools, daemon, busy,
                                                                              samples):
    daemon.start("--pid", busy.pid, *BRISK, "--flush-interval", "100ms" if samples > 20 else "1h")
    wait_for_more(daemon, 100)
    daemon.reload("")
    wait_for_more(daemon, samples)
    summed = daemon.download("summed", summed=True)
    wait_for_more(daemon, 300)
    daemon.stop()

    assert ask(summed, "SELECT count(*) FROM windows") == 1
    assert merge(tools, summed, summed) == stored(summed) > 100
    history = daemon.state / "history.db"
    complaint = tools.try_brprof("merge", "-o", "out", history, summed).complaint()
    assert "cannot be summed exactly" in complaint and "summed download" in complaint


@pytest.mark.slow
def test_ordinary_users_download_has_no_kernel_address_and_gives_way_to_a_whole_one(tools, daemon):
    reader = tools.start("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", user=ALICE)
    daemon.start("--pid", reader.pid, *BRISK)
    wait_for_more(daemon, 100)
    own = daemon.download("own", ALICE)
    daemon.stop()
    history = daemon.state / "history.db"

    def kernel_addresses(path):
        return {frame.get("address") for stack in tools.export("-i", path).all("stacks")
                for frame in stack["frames"] if frame["context"] == "kernel"}

    assert kernel_addresses(own) == {None} and b"kallsyms" not in own.read_bytes()
    assert merge(tools, own, history) == stored(history)
    assert kernel_addresses(tools.profile_path) == kernel_addresses(history)


@pytest.mark.slow
def test_captures_file_keeps_its_number_and_stays_out_of_the_continuous_counts(tools, daemon, busy):
    daemon.start("--pid", busy.pid, *BRISK)
    tools.brprof("capture", "--socket", daemon.socket, "--source=stacks", "-F", 499, "-d", "700ms",
                 "-o", "captured")
    daemon.stop()
    history = shutil.copy(daemon.state / "history.db", tools.directory)
    captured = tools.export("-i", "captured")
    number = captured.json["windows"][0]["capture"]

    assert captured.totals["samples"] == stored(history, f"capture = {number}") > 0
    for files in ("captured", history), (history, "captured"):
        assert merge(tools, *files) == stored(history)
        assert tools.export("--capture", number).totals == captured.totals
