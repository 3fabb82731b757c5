# SPDX-License-Identifier: BSD-2-Clause
"""Captures and pauses share the one LBR with the continuous source."""

import json
import signal

import pytest

from harness.guests.host import run_tool
from harness.guests.script import Branch, BranchType, Sample
from .scripted import ARENA, install_subject
from .served import BRPROF, START_TIMEOUT, Served

ANY, COND, CALL_STACK = 1 << 3, 1 << 10, 1 << 11
CALL = Branch(ARENA + 0x10, ARENA + 0x100, type=BranchType.CALL)
LOOP = Branch(ARENA + 0x120, ARENA + 0x110, type=BranchType.COND)


def settings(pmu):
    """What the running events have the branch hardware record."""
    return {event.branch_sample_type & (ANY | COND | CALL_STACK)
            for event in pmu.events() if event.enabled}


def capture(guest, name, *options):
    command = guest.start([BRPROF, "capture", "-d", "10m", "-F", "200", "-o", guest.shared / name,
                           *options])
    command.wait_for_output("capturing", START_TIMEOUT)
    return command


def edges(profile):
    return {(int(edge["from"]["address"], 16), int(edge["to"]["address"], 16)): edge["count"]
            for process in profile["processes"] for edge in process["edges"]}


@pytest.fixture
def busy(guest, pmu):
    """The only process that the test PMU samples. It would slow the rest, so it is kept stopped."""
    pmu.act_as("intel-lbr")
    process = guest.start([install_subject(guest)])
    process.wait_for_output("spinning")
    process.signal(signal.SIGSTOP)
    return process


def play(pmu, busy, branch, times):
    """How many of the samples reached a program."""
    pmu.play([Sample(ARENA + 0x115, [branch])], comm="subject", limit=times)
    busy.signal(signal.SIGCONT)
    pmu.wait_for_samples(times)
    busy.signal(signal.SIGSTOP)
    [reached] = pmu.stop().reached_program
    return reached


@pytest.mark.any_kernel("6.1")
def test_call_stack_mode_is_on_exactly_while_someone_needs_it(guest, pmu, busy):
    daemon = Served(guest, "--source", "hardware", "-F", "200", "--pid", str(busy.pid),
                    "--bursts", "no")
    assert settings(pmu) == {ANY}

    first = capture(guest, "first", "--source", "callstack")
    assert settings(pmu) == {CALL_STACK} and daemon.status()["suspended"] == "capture"
    reached = play(pmu, busy, CALL, 25)

    second = capture(guest, "second", "--source", "callstack")
    rival = guest.run([BRPROF, "capture", "--filter", "cond", "-o", "/tmp/rival"], START_TIMEOUT)
    assert rival.status == 1 and "another capture has the branch hardware" in rival.stderr

    first.signal(signal.SIGINT)
    assert first.wait(START_TIMEOUT).status == 0
    assert settings(pmu) == {CALL_STACK} and daemon.status()["captures"] == 1

    second.kill()
    pmu.wait_until(lambda: settings(pmu) == {ANY})
    resumed = play(pmu, busy, LOOP, 10)

    captured = json.loads(run_tool(BRPROF, "export", "-f", "json", "-i", guest.shared / "first"))
    continuous = daemon.profile_with(resumed)
    assert (captured["mode"], continuous["mode"]) == ("callstack", "history")
    assert edges(captured) == {(CALL.source, CALL.target): reached}
    assert edges(continuous) == {(LOOP.source, LOOP.target): resumed}
    assert continuous["totals"]["lost"]["gap_milliseconds"] > 0
    daemon.stop()


@pytest.mark.any_kernel("6.1")
def test_a_capture_with_the_same_setting_shares_and_a_pause_frees_the_pmu(guest, pmu, busy):
    daemon = Served(guest, "--source", "hardware", "--pid", str(busy.pid))
    faster = capture(guest, "faster", "--source", "hardware")
    assert len(pmu.events()) == 2 * guest.machine.cpus
    assert sum(event.enabled for event in pmu.events()) >= guest.machine.cpus
    assert "suspended" not in daemon.status()

    guest.check([BRPROF, "pause", "1h"])
    assert pmu.events() == []
    assert "cut short by a pause" in faster.wait(START_TIMEOUT).stderr

    guest.check([BRPROF, "pause", "0"])
    assert len(pmu.events()) == guest.machine.cpus and "burst_interval" in daemon.status()
    play(pmu, busy, LOOP, 50)
    daemon.profile_with(1)
    daemon.stop()
