# SPDX-License-Identifier: BSD-2-Clause
"""On a hybrid CPU, each kind of core is sampled through its own PMU."""

import signal

import pytest

from harness.guests.script import Branch, BranchType, Sample
from .scripted import (ARENA as A, ROUNDS, TYPE_RAW, finish_recording, install_subject, play,
                       start_recording)
from .served import Served

ATOM_ONLINE = "/sys/devices/system/cpu/cpu1/online"
UNMAPPED = 0x7e0000000000


def atom_type(guest):
    return int(guest.read("/sys/bus/event_source/devices/cpu_atom/type"))


@pytest.fixture
def offline_atom(guest, pmu):
    pmu.act_as("intel-hybrid")
    guest.write(ATOM_ONLINE, "0")
    yield
    guest.write(ATOM_ONLINE, "1")


@pytest.mark.any_kernel("6.12")
def test_each_core_gets_its_own_event_even_if_it_comes_online_later(guest, pmu, offline_atom):
    daemon = Served(guest, "--source", "hardware", "--event", "taken-branches",
                    "--period", "10000019", "--drain-interval", "1s")
    guest.write(ATOM_ONLINE, "1")
    pmu.wait_until(lambda: sum(event.has_program for event in pmu.events()) == 2)
    assert {event.cpu: (event.pmu_type, event.config) for event in pmu.events()} == {
        0: (TYPE_RAW, 0x20c4), 1: (atom_type(guest), 0xc0c4)}

    for cpu in 0, 1:
        subject = guest.start(["taskset", "-c", cpu, install_subject(guest)])
        play(pmu, [Sample(A + 0x18, [Branch(A + 0x40, A + 0x10, type=BranchType.COND)])])
        subject.stop()
    assert daemon.profile_with(2 * ROUNDS)["totals"]["branches"] == 2 * ROUNDS
    daemon.stop()


@pytest.mark.any_kernel("6.1")
def test_call_stacks_follow_a_task_between_cores_without_the_calls_before_its_exec(guest, pmu):
    call = Branch(A + 0x24, A, type=BranchType.CALL)
    before_exec = [Branch(UNMAPPED + at, UNMAPPED, type=BranchType.CALL) for at in (0x10, 0x20)]
    pmu.act_as("intel-hybrid")
    recorder = start_recording(guest, "--source", "callstack", "--period", "10000019", "--",
                               install_subject(guest))
    recorder.wait_for_output("spinning")
    assert {event.pmu_type for event in pmu.events()} == {TYPE_RAW, atom_type(guest)}

    for cpu in 0, 1:
        guest.check(f"taskset -pc {cpu} $(pgrep -x subject)")
        play(pmu, [Sample(A + 8 + cpu, [call, *before_exec])])
    recorder.signal(signal.SIGTERM)
    profile = finish_recording(guest, recorder)

    assert profile.stacks() == {(A + 8, call.source): ROUNDS, (A + 9, call.source): ROUNDS}
    assert profile.counts("edges") == {(call.source, call.target): 2 * ROUNDS}
