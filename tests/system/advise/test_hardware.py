# SPDX-License-Identifier: BSD-2-Clause
"""Advice from hardware's records: made-up ones whose costs follow by arithmetic, and real ones."""

import json

import pytest
from pytest import approx

from harness.recording import PID, Entry, Event, Recording, Type, running_app
from harness.varlink import request

JUMP, LEFT, RIGHT, TAIL = 0x1010, 0x1100, 0x1200, 0x1300
HEAD = JUMP - 0x10
PLAIN_CYCLES, PENALTY = 5, 15


def dispatching(rounds=8):
    """A loop around a jump with two targets, every other run of which is mispredicted."""
    entries = []
    for turn in range(rounds):
        target, wrong = (LEFT, RIGHT)[turn % 2], turn % 4 < 2
        entries += [
            Entry(JUMP, target, Type.INDIRECT_JUMP, wrong, not wrong, cycles=PLAIN_CYCLES),
            Entry(target + 0x10, HEAD, Type.JUMP, predicted=True,
                  cycles=PLAIN_CYCLES + PENALTY * wrong)]
    return entries[::-1]


def half_dispatching(*events):
    """The other half of the samples is in a library that takes no branch."""
    recording = running_app(*events)
    recording.map(0x200000, 0x1000, "/nowhere/library")
    recording.sample(dispatching(), ip=LEFT, times=200)
    recording.sample(ip=0x200000, times=200)
    return recording


def advise(tools, recording, *options):
    tools.replay(recording)
    return json.loads(tools.brprof("advise", "--json", tools.profile_path, *options).stdout)


def unpredictable(advice):
    return [finding for finding in advice["findings"] if "misprediction_rate" in finding]


LOST_SHARE = (PENALTY / 2) / (2 * PLAIN_CYCLES + PENALTY / 2)


def test_timed_records_give_the_cost_that_they_measured(tools):
    advice = advise(tools, half_dispatching())
    finding, = unpredictable(advice)

    assert advice["mispredictions"] == "measured"
    assert (finding["kind"], finding["at"]["address"]) == ("unpredictable_target", hex(JUMP))
    assert (finding["misprediction_rate"], finding["targets"]) == (0.5, 2)
    assert finding["cost"] == approx(LOST_SHARE / 2, rel=0.001)
    assert finding["estimated"] == ["cost"] and "Hardware measured 50%" in finding["evidence"]
    assert advice["notes"] == ["50% of the CPU time is in code of which no branch was seen."]


def test_samples_of_another_event_are_not_taken_for_time(tools):
    finding, = unpredictable(advise(tools, half_dispatching(Event("branches"))))
    assert finding["cost"] == approx(LOST_SHARE, rel=0.001)


def test_the_socket_gives_what_the_command_does(tools, daemon):
    recording = half_dispatching()
    expected = advise(tools, recording)
    daemon.replay(recording)

    assert daemon.call("Advise") == expected
    assert tools.brprof("advise", "--json", "--socket", daemon.socket).stdout == tools.brprof(
        "advise", "--json", tools.profile_path).stdout
    assert daemon.call("Advise", min_percent=50.5)["findings"] == []
    assert daemon.call("Advise", pid=PID + 1)["samples"] == 0
    with daemon.connect() as client:
        assert client.exchange(request("Advise", min_percent=0))["parameters"] == {
            "parameter": "min_percent"}


def jumping_over(start, avoidable):
    """A loop of four taken branches, of which some only jump over code that never runs."""
    kinds = [Type.COND] * avoidable + [Type.INDIRECT_JUMP] * (4 - avoidable)
    return [Entry(start + 0x2000 * i + 0x10, start + 0x2000 * ((i + 1) % 4), kinds[i])
            for i in range(4)][::-1] * 32


def test_binaries_are_ranked_by_what_they_would_gain(tools):
    recording = Recording()
    for pid, (name, samples, avoidable) in enumerate(
            [("busy", 600, 0), ("small", 150, 3), ("large", 450, 2), ("rare", 20, 3)], 100):
        recording.exec(name, pid)
        recording.map(0x1000, 0x10000, f"/nowhere/{name}", pid=pid)
        recording.sample(jumping_over(0x1000, avoidable), ip=0x3000, pid=pid, times=samples)
    advice = advise(tools, recording)

    assert [(binary["file"], binary["share"], binary["taken_saved"], binary["hot_pages"],
             binary["packed_pages"]) for binary in advice["binaries"]] == [
        ("/nowhere/large", approx(450 / 1220, abs=0.001), approx(2 / 4, abs=0.03), 4, 1),
        ("/nowhere/small", approx(150 / 1220, abs=0.001), approx(3 / 4, abs=0.03), 4, 1),
        ("/nowhere/busy", approx(600 / 1220, abs=0.001), 0, 4, 1)]
    assert [finding["at"]["file"] for finding in advice["findings"]] == [
        "/nowhere/large", "/nowhere/small"]
    assert "optimizable" not in advice["binaries"][0]

    table = tools.brprof("advise", tools.profile_path).stdout.split("Binaries to optimize")[1]
    assert table.index("/nowhere/large") < table.index("/nowhere/small")


def test_hostile_names_stay_text(tools):
    recording = Recording()
    for pid in 100, 101:
        recording.exec(b"\x1b[2J\xff", pid)
        recording.map(0x1000, 0x10000, b"/no\x1b[1J/\x1b[2J\r<!--<script>\xff%d" % pid, pid=pid)
        recording.sample(jumping_over(0x3000, 3), ip=0x5000, pid=pid, times=200)
        recording.sample(dispatching(), ip=LEFT, pid=pid, times=200)
    assert {"layout", "unpredictable_target"} <= {
        finding["kind"] for finding in advise(tools, recording)["findings"]}

    text = tools.brprof("advise", tools.profile_path).stdout
    assert "Binaries to optimize" in text and r"\x1b[2J" in text
    assert text.replace("\n", "").isprintable()
    tools.brprof("export", tools.profile_path, "-o", "page.html")
    assert "<!--<script>" not in (tools.directory / "page.html").read_text()


@pytest.mark.parametrize("entries, samples, reason", [
    (dispatching(), 99, "100 samples"), ((), 1000, "call stacks only")])
def test_too_little_to_go_by_is_not_good_news(tools, entries, samples, reason):
    recording = running_app()
    recording.sample(entries, times=samples)

    assert advise(tools, recording)["findings"] == []
    text = tools.brprof("advise", tools.profile_path).stdout
    assert text.startswith("No advice") and reason in text


@pytest.mark.parametrize("name", ["skx-lbr32-user", "snb-lbr16-syswide-3.8"])
def test_rates_from_real_recordings_are_those_of_their_edges(tools, recordings, name):
    edges = [edge for process in tools.replay(recordings / f"{name}.data").json["processes"]
             for edge in process["edges"]]
    advice = json.loads(tools.brprof("advise", "--json", "--min-percent", "0.1",
                                     tools.profile_path).stdout)

    assert advice["mispredictions"] == "measured" and advice["findings"]
    assert sum(finding["cost"] for finding in advice["findings"]) < 1
    for finding in unpredictable(advice):
        own = [edge for edge in edges if all(
            edge["from"].get(key) == finding["at"].get(key) for key in ("file", "offset"))]
        wrong, right = (sum(edge.get(key, 0) for edge in own)
                        for key in ("mispredicted", "predicted"))
        assert finding["misprediction_rate"] == approx(wrong / (wrong + right), abs=0.001)
