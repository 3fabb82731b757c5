# SPDX-License-Identifier: BSD-2-Clause
"""The date jumps, and the machine sleeps."""

import time
import uuid

import pytest

from harness.waiting import wait_for
from .rig import (BRISK, DAY, SECOND, STACKS, Worker, query, settled_samples, stored_samples,
                  wait_for_growth, wait_for_history)


@pytest.mark.parametrize("jump", [400 * DAY, -400 * DAY], ids=["forward", "back"])
def test_jump_of_the_date_parts_the_windows_and_loses_no_count(daemon, tools, spin, meddler, jump):
    target = Worker.start(tools, spin)
    daemon.start("--pid", target.pid, *STACKS, "--flush-interval", "1h", env=meddler.env)
    totals = []
    for shift in 0, jump, 0:
        meddler.knobs[meddler.DATE_SHIFT] = shift
        settled_samples(daemon)
        target.work()
        totals.append(settled_samples(daemon))
        wait_for_history(daemon, totals[-1])

    then = int(time.time()) + jump
    assert daemon.profile(since=f"@{then - DAY}", until=f"@{then + DAY}").totals["samples"] == (
        totals[1] - totals[0])
    assert "gap_milliseconds" not in daemon.status()["totals"].get("lost", {})
    daemon.stop()
    assert stored_samples(daemon) == totals[-1]
    assert query(daemon.state / "history.db", "SELECT count(*) FROM windows"
                 f" WHERE end_time - start_time NOT BETWEEN 0 AND {3600 * SECOND}") == [(0,)]


def test_jump_past_max_age_prunes_nothing(daemon, tools, spin, meddler):
    target = Worker.start(tools, spin)
    daemon.start("--pid", target.pid, *BRISK, env=meddler.env)
    target.work()
    samples = settled_samples(daemon)
    wait_for(lambda: stored_samples(daemon) == samples, "the flush")
    for shift in 400 * DAY, -400 * DAY:
        meddler.knobs[meddler.DATE_SHIFT] = shift
        wait_for(lambda: query(daemon.state / "history.db",
                               "SELECT count(*) > 2 FROM windows WHERE"
                               f" abs(end_time / {SECOND} - {time.time() + shift}) < {DAY}")[0][0],
                 "some flushes")
    daemon.stop()
    assert stored_samples(daemon) == samples


@pytest.mark.parametrize("rebooted", [False, True], ids=["same boot", "next boot"])
def test_start_with_the_date_a_year_ahead_deletes_nothing(daemon, tools, spin, meddler, rebooted):
    target = Worker.start(tools, spin)
    daemon.start("--pid", target.pid, *BRISK)
    target.work()
    samples = settled_samples(daemon)
    daemon.stop()

    meddler.knobs[meddler.DATE_SHIFT] = 365 * DAY
    command = daemon.command("--pid", target.pid, *BRISK)
    if rebooted:
        meddler.knobs[meddler.SLEPT] = 30 * DAY
        command = ["unshare", "--mount", "sh", "-c",
                   'mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"',
                   tools.write("boot_id", f"{uuid.uuid4()}\n"), *command]
    daemon.adopt(tools.start(*command, env=meddler.env))
    wait_for(lambda: query(daemon.state / "history.db", "SELECT count(*) > 3 FROM windows WHERE"
                           f" end_time / {SECOND} > {time.time() + DAY}")[0][0], "some flushes")
    daemon.stop()
    assert stored_samples(daemon) == samples > 0

    daemon.start("--pid", target.pid, *BRISK).stop()
    assert stored_samples(daemon) == samples


def test_time_in_which_the_daemon_was_stopped_counts_towards_max_age(daemon, tools, spin, meddler):
    target = Worker.start(tools, spin)
    daemon.start("--pid", target.pid, *BRISK)
    target.work()
    daemon.stop()
    assert stored_samples(daemon) > 0

    meddler.knobs[meddler.SLEPT] = 8 * DAY
    daemon.start("--pid", target.pid, *BRISK, env=meddler.env)
    wait_for(lambda: stored_samples(daemon) == 0, "the pruning")


def test_windows_dated_in_the_future_still_grow_old(daemon, tools, spin, meddler):
    target = Worker.start(tools, spin)
    meddler.knobs[meddler.DATE_SHIFT] = 400 * DAY
    daemon.start("--pid", target.pid, *BRISK, env=meddler.env)
    target.work()
    daemon.stop()
    assert stored_samples(daemon) > 0
    daemon.start("--pid", target.pid, *BRISK, "--max-age", "1s")
    wait_for(lambda: stored_samples(daemon) == 0, "the pruning")


def test_suspend_is_a_gap_and_not_time_that_was_sampled(daemon, tools, spin, meddler):
    daemon.start("--pid", Worker.start(tools, spin).pid, *BRISK, env=meddler.env)
    meddler.knobs[meddler.SLEPT] = 7200
    wait_for_growth(daemon, "brprof_drains_total", 3)
    profile = daemon.profile()
    window, = profile.json["windows"]
    assert profile.totals["lost"]["gap_milliseconds"] == pytest.approx(7200_000, abs=100)
    assert window["end"] - window["start"] - window["duration"] == pytest.approx(7200, abs=5)
    assert daemon.metrics().by("brprof_lost_total", "what")["gap_milliseconds"] > 7199_000
