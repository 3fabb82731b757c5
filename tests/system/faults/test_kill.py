# SPDX-License-Identifier: BSD-2-Clause
"""SIGKILL at random moments. BRPROF_SEED picks other ones."""

import os
import random
import signal
import time

from harness.waiting import wait_for
from .rig import (SECOND, Worker, bpf_objects, group_has_ended, loaded_bpf_objects, query,
                  stored_samples)

KILLS = 100
FREQUENCY = 2000
FLUSH = 0.1


def check_history(path, least):
    """Return its samples."""
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    if not query(path, "SELECT * FROM sqlite_master"):
        assert least == 0
        return 0

    windows = query(path, "SELECT sequence, last_sequence, start_time, end_time, duration,"
                          " (SELECT total(samples) FROM counts WHERE window = id)"
                          " FROM windows ORDER BY sequence")
    for earlier, later in zip(windows, windows[1:]):
        assert earlier[1] < later[0]
    for _, _, start, end, duration, _ in windows:
        assert duration <= end - start + SECOND * FLUSH / 2
    samples = sum(window[-1] for window in windows)
    assert samples == query(path, "SELECT total(samples) FROM counts")[0][0] >= least
    return samples


def test_sigkill_leaves_a_sound_history_with_nothing_twice_and_nothing_in_the_kernel(
        daemon, tools, spin):
    """The target works only between a start and a scrape, so each run's total is known exactly."""
    chance = random.Random(int(os.environ.get("BRPROF_SEED", 1)))
    target = Worker.start(tools, spin, "main=10")
    options = ("--pid", target.pid, "--source", "stacks", "-F", FREQUENCY, "--user",
               "--flush-interval", FLUSH, "--merge-after", "300ms")
    history = daemon.state / "history.db"
    held, stored, start_up = set(), 0, 0.1

    for kill in range(KILLS):
        began, counted, safe = time.monotonic(), 0, 0
        if kill % 4 == 0:
            process = tools.start(*daemon.command(*options))
            time.sleep(chance.uniform(0, start_up))
        else:
            process = daemon.start(*options).process
            start_up = time.monotonic() - began
            target.work()
            drains = daemon.metrics()["brprof_drains_total"]
            wait_for(lambda: daemon.metrics()["brprof_drains_total"] > drains, "a drain")
            counted = daemon.metrics()["brprof_samples_total"]
            # Writers are brief, so most kills come just after the drain that starts one.
            time.sleep(chance.uniform(0, FLUSH) * chance.random() ** 3)
            if kill % 4 == 1:
                wait_for(lambda: stored_samples(daemon) >= stored + counted, "the flush")
                safe = counted
        held |= bpf_objects(process.pid)
        process.stop(signal.SIGKILL)
        # A commit that the kill interrupts may show only once its writer has gone.
        wait_for(lambda: group_has_ended(process.pid), "the workers to die")

        if history.exists():
            before, stored = stored, check_history(history, stored + safe)
            assert stored <= before + counted

    assert query(history, "SELECT count(*) FROM windows WHERE last_sequence > sequence")[0][0]
    assert tools.export("-i", history).totals["samples"] == stored > KILLS
    assert {kind for kind, _ in held} >= {"prog", "map"}
    # A perf event holds its program, so no event is left either.
    wait_for(lambda: not held & loaded_bpf_objects(tools), "the kernel to free the programs")
