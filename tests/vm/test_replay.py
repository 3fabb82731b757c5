# SPDX-License-Identifier: BSD-2-Clause
"""Older verifiers, and POWER's, accept the replay program, and it counts exactly there."""

import json

import pytest

from harness.guests.cross import cross_build
from harness.model import sampled_program
from harness.perf_file import as_file
from harness.profile import Profile
from .served import BRPROF, START_TIMEOUT, Served

RECORDING = "/tmp/perf.data"


def write_recording(guest, callers):
    """Gives its true edges and ranges."""
    recording, edges, ranges = sampled_program(None if callers == "all" else callers)
    guest.write(RECORDING, as_file(recording))
    return edges, ranges


def by_caller(profile):
    return profile.by_caller("edges"), profile.by_caller("ranges")


def imported(guest, brprof, callers):
    guest.check([brprof, "import", "--callers", callers, "-o", "/tmp/imported", RECORDING],
                START_TIMEOUT)
    return Profile(json.loads(guest.check(
        [brprof, "export", "--format", "json", "-i", "/tmp/imported"], START_TIMEOUT)))


# The limit of callers is a constant of the program, so the verifier sees other code for each.
@pytest.mark.parametrize("callers", [2, "all"])
def test_import_counts_each_step_under_its_true_callers(guest, callers):
    expected = write_recording(guest, callers)
    assert by_caller(imported(guest, BRPROF, callers)) == expected


def test_import_counts_without_callers(guest):
    edges, _ = write_recording(guest, 0)
    assert imported(guest, BRPROF, 0).counts("edges") == {
        ends: count for (ends, _), count in edges.items()}


def test_import_on_power(power_guest, power_sysroot):
    expected = write_recording(power_guest, 2)
    assert by_caller(imported(power_guest, cross_build(power_sysroot) / "brprof", 2)) == expected


@pytest.mark.any_kernel("6.1")
def test_daemon_serves_a_recording(guest):
    expected = write_recording(guest, 2)
    daemon = Served(guest, "--replay", RECORDING)
    assert by_caller(Profile(daemon.profile())) == expected
    daemon.stop()
