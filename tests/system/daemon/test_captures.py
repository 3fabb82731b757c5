# SPDX-License-Identifier: BSD-2-Clause
"""Temporary captures and pauses, as far as they need no branch hardware."""

import grp
import signal

import pytest

from harness.users import ALICE, User
from harness.varlink import request
from harness.waiting import wait_for

DENIED = "org.varlink.service.PermissionDenied"
INVALID = "org.varlink.service.InvalidParameter"
GROUP = "daemon"
MEMBER = User(64003, 64003, (grp.getgrnam(GROUP).gr_gid,))


@pytest.fixture
def live(tools, daemon, spin):
    program = tools.start(spin, "main")
    return daemon.start("--source", "stacks", "-F", "199", "--group", GROUP,
                        "--pid", str(program.pid))


def begin(client, **parameters):
    reply = client.exchange(request("Capture", True, source="stacks", **parameters))
    assert reply.get("continues"), reply
    return reply["parameters"]["capture"]


def test_a_capture_is_kept_apart_from_the_continuous_counts(live):
    ended = live.call("Capture", source="stacks", frequency=2000, duration="500ms")
    captured = live.profile(capture=ended["capture"])

    assert ended["ended"] == "duration"
    assert captured.totals["samples"] == ended["totals"]["samples"] > 0
    assert [window["frequency"] for window in captured.json["windows"]] == [2000]
    assert [window["frequency"] for window in live.profile().json["windows"]] == [199]


@pytest.mark.slow
def test_hanging_up_ends_a_capture_and_keeps_its_counts(live):
    with live.connect() as client:
        number = begin(client, duration="10m")
        seen = wait_for(lambda: live.profile(capture=number).samples_in("in_main"), "samples")
        assert live.status()["captures"] == 1
    wait_for(lambda: live.status()["captures"] == 0, "the capture's end")
    assert live.profile(capture=number).samples_in("in_main") >= seen


@pytest.mark.slow
def test_the_command_saves_a_capture_even_after_ctrl_c(tools, live):
    command = tools.start(tools.brprof_path, "capture", "--socket", live.socket, "-d", "10m",
                          "--source", "stacks", "-F", "1234", "-o", tools.profile_path)
    command.wait_for_output("capturing")
    live.wait_for_samples(live.status()["totals"]["samples"] + 20)

    assert command.stop(signal.SIGINT).status == 0
    profile = tools.export()
    assert profile.json["windows"][0]["frequency"] == 1234 and profile.samples_in("count")


@pytest.mark.parametrize("user, method, parameters, error", [
    (ALICE, "Capture", {"duration": "1ms"}, DENIED),
    (ALICE, "Pause", {"duration": "1s"}, DENIED),
    (MEMBER, "Capture", {"at": "tracepoint:sched_switch"}, DENIED),
    (MEMBER, "Capture", {"duration": "1ms", "source": "stacks"}, None),
    (MEMBER, "Pause", {"duration": "0"}, None),
    (None, "Capture", {"duration": "11m"}, INVALID),
    (None, "Capture", {"frequency": 5001}, INVALID),
    (None, "Capture", {"period": 1000}, INVALID),
    (None, "Capture", {"unwind_memory": "1G"}, INVALID),
    (None, "Capture", {"memory": "1G"}, INVALID),
    (None, "Capture", {"pid": 1, "duration": "1ms"}, "io.brprof.Failed"),
    (None, "Pause", {}, INVALID),
])
@pytest.mark.slow
def test_who_may_ask_for_what(live, user, method, parameters, error):
    with live.connect(user) as client:
        assert client.exchange(request(method, **parameters)).get("error") == error


@pytest.mark.slow
def test_a_fifth_capture_is_turned_away(live):
    clients = [live.connect() for _ in range(5)]
    numbers = {begin(client, duration="10m") for client in clients[:4]}

    assert len(numbers) == 4
    assert clients[4].exchange(request("Capture"))["error"] == "io.brprof.Busy"
    assert live.status()["limits_reached"]["captures"] == 1


@pytest.mark.slow
def test_a_pause_ends_captures_stops_sampling_and_is_recorded_as_a_gap(tools, live):
    def gap():
        return live.status()["totals"].get("lost", {}).get("gap_milliseconds", 0)

    with live.connect() as client:
        begin(client, duration="10m")
        tools.brprof("pause", "--socket", live.socket, "1h")
        assert client.receive()["parameters"]["ended"] == "pause"
        assert client.exchange(request("Capture"))["error"] == "io.brprof.Busy"

    first = wait_for(gap, "a gap")
    samples = live.status()["totals"]["samples"]
    wait_for(lambda: gap() > first + 300, "a longer gap")
    assert live.status()["totals"]["samples"] == samples
    assert live.status()["suspended"] == "pause" and live.metrics()["brprof_suspended"] == 1

    tools.brprof("pause", "--socket", live.socket, "100ms")
    live.wait_for_samples(samples + 10)
    assert "suspended" not in live.status()
    assert live.profile().totals["lost"]["gap_milliseconds"] > 300


@pytest.mark.slow
def test_the_command_survives_being_stopped_and_continued(tools, live):
    command = tools.start(tools.brprof_path, "capture", "--socket", live.socket, "-d", "10m",
                          "--source", "stacks", "-o", tools.profile_path)
    command.wait_for_output("capturing")
    command.signal(signal.SIGSTOP)
    live.wait_for_samples(live.status()["totals"]["samples"] + 20)
    command.signal(signal.SIGCONT)
    live.wait_for_samples(live.status()["totals"]["samples"] + 20)

    assert command.running and command.stop(signal.SIGINT).status == 0
