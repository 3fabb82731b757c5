# SPDX-License-Identifier: BSD-2-Clause
"""A profile of a part of the machine is not charged with what the rest of the machine lost."""

import pytest

# The timer of every CPU runs in the kernel too, where --user takes no sample.
SAMPLING = ("--source", "stacks", "--user", "-F", "1999")
LOSSES_OF_EVENTS = {"kernel_samples_estimate", "throttles", "multiplexed_milliseconds"}


@pytest.fixture(autouse=True)
def neighbour(tools):
    """It spends its time in the kernel, and is in no test's scope."""
    tools.start("dd", "if=/dev/zero", "of=/dev/null", "bs=1M")


def losses_of_events(totals):
    assert totals["samples"] > 0
    return {name: count for name, count in totals.get("lost", {}).items()
            if name in LOSSES_OF_EVENTS and count}


@pytest.mark.slow
def test_command_has_none_of_its_neighbours_losses(tools, spin):
    assert losses_of_events(tools.record(*SAMPLING, "--", spin, "main=100").totals) == {}


@pytest.mark.parametrize("scope", ["--pid", "--cgroup"])
@pytest.mark.slow
def test_daemon_and_its_capture_have_none_of_a_neighbours_losses(daemon, cgroup, spin, scope):
    program = cgroup.start("app.service", spin, "main")
    daemon.start(*SAMPLING, scope, program.pid if scope == "--pid" else cgroup.path)
    daemon.wait_for_samples(200)
    with daemon.connect() as client:
        capture = client.call("Capture", source="stacks", user=True, frequency=1999,
                              duration="300ms")

    assert losses_of_events(capture["totals"]) == {}
    assert losses_of_events(daemon.profile().totals) == {}
    assert daemon.metrics().by("brprof_lost_total", "what")["kernel_samples_estimate"] == 0
