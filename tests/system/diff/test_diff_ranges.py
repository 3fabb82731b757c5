# SPDX-License-Identifier: BSD-2-Clause
"""Two ranges that meet within a window of the history do not both count its samples."""

import json
import time

import pytest


@pytest.fixture
def middle(tools, daemon, spin):
    """A time within the second of three runs of the daemon, well away from its window's ends."""
    program = tools.start(spin, "main")
    for run in range(3):
        daemon.start("--source", "stacks", "-F", 199, "--flush-interval", "1h",
                     "--pid", program.pid)
        daemon.wait_for_samples(40)
        if run == 1:
            moment = time.time()
            daemon.wait_for_samples(daemon.status()["totals"]["samples"] + 40)
        daemon.stop()
    return moment


def samples(tools, history, *filters):
    return tools.export("-i", history, *filters).totals["samples"]


def test_window_that_reaches_into_both_ranges_counts_in_neither(tools, daemon, middle):
    history = daemon.state / "history.db"
    early, late = f"..@{middle}", f"@{middle}.."
    until = samples(tools, history, "--until", f"@{middle}")
    since = samples(tools, history, "--since", f"@{middle}")
    shared = until + since - samples(tools, history)
    assert shared > 0

    for sides in ("before", "after"), ("after", "before"):
        result = tools.brprof("diff", "--json", "-i", history,
                              f"--{sides[0]}", early, f"--{sides[1]}", late)
        assert [json.loads(result.stdout)[side]["totals"]["samples"] for side in sides] == [
            until - shared, since - shared]
        assert "are left out" in result.stderr

    narrow = f"@{middle}..@{middle + 0.001}"
    refused = tools.try_brprof("diff", "-i", history, "--before", early, "--after", narrow)
    assert "only in windows that reach into the other range" in refused.complaint()
