# SPDX-License-Identifier: BSD-2-Clause
"""Snapshots at real probes count the scripted path, without the probe's own branches."""

import math

import pytest

from harness.guests.script import Branch
from .scripted import (ANY, ARENA as A, KERNEL, KERNEL_BIT, LISTEN, ROUNDS, USER_BIT, Profile,
                       finish_recording, install_subject, metrics, start_recording)
from .served import Served

# In each round the subject calls it three times, and two of the calls fail.
FUNCTION = "__x64_sys_getpgid"
PATH = [(A + 0x90 - 0x20 * step, A + 0xa0 - 0x20 * step) for step in range(5)]
OF_THE_PROBE = [(KERNEL + 0x100 + step, KERNEL + 0x200 + step) for step in range(6)]


@pytest.fixture(autouse=True)
def intel(pmu):
    pmu.act_as("intel-lbr")


def address_of(guest, function):
    return int(guest.check(["grep", "-m1", f" {function}$", "/proc/kallsyms"]).split()[0], 16)


def hold(pmu, *branches):
    """Have the hardware hold these, newest first."""
    pmu.play([], snapshot=[Branch(*branch) for branch in branches])


def record(guest, *options, rounds=ROUNDS):
    return finish_recording(
        guest, start_recording(guest, *options, "--", install_subject(guest), str(rounds)))


def test_kprobe_counts_the_path_into_the_function_to_the_depth_asked_for(guest, pmu):
    call = (KERNEL + 0x10, address_of(guest, FUNCTION))
    long_path = [(A + 0x400 - step, A + 0x800 - step) for step in range(20)]
    hold(pmu, *OF_THE_PROBE, call, *long_path)
    profile = record(guest, "--at", f"kprobe:{FUNCTION}", "--depth", "16")

    assert profile.json["mode"] == "snapshot"
    assert profile.counts("edges") == dict.fromkeys([call, *long_path[:15]], 3 * ROUNDS)
    assert profile.totals["lost"]["probe_entries"] == 3 * ROUNDS * len(OF_THE_PROBE)
    assert {stack["frames"][0]["symbol"] for stack in profile.all("stacks")} == {FUNCTION}


def test_uprobe_counts_the_path_in_user_space(guest, pmu):
    trap = (A + 0x100, KERNEL)
    hold(pmu, *OF_THE_PROBE, trap, *PATH)
    profile = record(guest, "--at", f"uprobe:{install_subject(guest)}:seldom")

    assert profile.counts("edges") == dict.fromkeys(PATH, ROUNDS)
    assert {stack["frames"][0]["symbol"] for stack in profile.all("stacks")} == {"seldom"}


def test_tracepoint_is_limited_to_the_frequency_and_counts_the_rest(guest, pmu):
    hits, frequency, cpus = 500, 1, 2
    gate = (KERNEL + 0x10, address_of(guest, "__bpf_trace_signal_generate"))
    hold(pmu, *OF_THE_PROBE, gate, *PATH)
    profile = record(guest, "--at", "tracepoint:signal:signal_generate", "-F", str(frequency),
                     rounds=hits)

    taken = profile.totals["samples"]
    assert 0 < taken <= frequency * cpus * (math.ceil(profile.window["duration"]) + 1)
    # The subject's exit sends one more signal, to its parent.
    assert taken + profile.totals["lost"]["probes_skipped"] in (hits, hits + 1)
    assert profile.counts("edges") == dict.fromkeys(PATH, taken)


def test_daemon_keeps_counting_the_paths_to_an_error(guest, pmu, kernel):
    pmu.act_as("amd-lbr-v2" if kernel == "6.12" else "intel-arch-lbr")
    leaving = (address_of(guest, FUNCTION) + 8, KERNEL + 0x10)
    hold(pmu, *OF_THE_PROBE, leaving, *PATH)
    guest.write("/tmp/brprofd.conf", f"[sampling]\nat = kprobe:{FUNCTION}\nreturns = <0\n")
    daemon = Served(guest, "--config", "/tmp/brprofd.conf", "--listen", LISTEN,
                    "--drain-interval", "2s")
    assert {(event.branch_sample_type, event.period, event.pinned) for event in pmu.events()} == {
        (ANY | USER_BIT | KERNEL_BIT, 0, 1)}

    guest.check([install_subject(guest), ROUNDS])
    pmu.wait_until(lambda: metrics(guest)["brprof_samples_total"] >= 2 * ROUNDS)

    page = metrics(guest)
    assert page["brprof_samples_total"] == 2 * ROUNDS
    assert page["brprof_branches_total"] == 2 * ROUNDS * (1 + len(PATH))
    profile = Profile(daemon.profile_with(2 * ROUNDS))
    assert profile.window["event"] == f"kprobe:{FUNCTION} returning <0"
    assert profile.counts("edges") == dict.fromkeys([leaving, *PATH], 2 * ROUNDS)
    daemon.stop()
