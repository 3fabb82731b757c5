# SPDX-License-Identifier: BSD-2-Clause
"""diff on made-up recordings, whose true probabilities are known."""

import json
import math
import random
import sqlite3
from contextlib import closing

import pytest

from harness.recording import Entry, Event, Filter, Recording, Type, running_app

SUBJECT, SKIP, LOOP = 0x10, 0x20, 0x30  # within a loop's 0x100 bytes


def trace(base, decide, depth=32, missed=lambda: False):
    """A loop with one `if`. The newest entry is first."""
    entries = []
    while len(entries) < depth:
        if decide():
            wrong = missed()
            entries.append(Entry(base + SUBJECT, base + SKIP, Type.COND, wrong, not wrong))
        entries.append(Entry(base + LOOP, base, Type.COND, predicted=True))
    return entries[:depth][::-1]


def looping(taken, samples=300, depth=32, missed=0.0, seed=1, base=0x2000, into=None):
    chance, recording = random.Random(seed), into or running_app()
    for _ in range(samples):
        recording.sample(trace(base, lambda: chance.random() < taken, depth,
                               lambda: chance.random() < missed), ip=base)
    return recording


def store(tools, before, after):
    for name, recording in ("before", before), ("after", after):
        tools.brprof("import", "-o", name, tools.write(f"{name}.data", recording))


def diff(tools, before, after, *options):
    store(tools, before, after)
    return json.loads(tools.brprof("diff", "--json", "before", "after", *options).stdout)


def summary(document):
    return [(change["kind"], int(change["from"]["address"], 16) if "from" in change
             else change["function"]) for change in document["changes"]]


def test_the_branch_that_lost_its_bias_comes_first(tools):
    before = looping(0.9, into=looping(0.8, 100, base=0x3000))
    after = looping(0.5, seed=2, into=looping(0.1, 100, base=0x3000))
    changes = diff(tools, before, after)["changes"]
    assert summary({"changes": changes})[:2] == [("direction", 0x2010), ("direction", 0x3010)]
    assert changes[0]["before"]["percent"] == pytest.approx(90, abs=3)
    assert changes[0]["after"]["percent"] == pytest.approx(50, abs=3)

    text = tools.brprof("diff", "before", "after").stdout
    assert text.index("app+0x1010") < text.index("lost its bias") < text.index("flipped")
    assert "and 1 more" in tools.brprof("diff", "before", "after", "-n", 1).stdout


def test_entries_of_one_sample_are_not_taken_as_independent(tools):
    """In each of 200 loops, the branch goes one way for a whole sample, at random."""
    def bursts(seed):
        chance, recording, rates = random.Random(seed), running_app(), []
        for base in range(0x2000, 0x2000 + 200 * 0x100, 0x100):
            ways = [chance.random() < 0.5 for _ in range(12)]
            for way in ways:
                recording.sample(trace(base, lambda: way), ip=base)
            runs = sum(16 if way else 32 for way in ways)
            rates.append((16 * sum(ways) / runs, runs))
        return recording, rates

    (before, first), (after, second) = bursts(1), bursts(2)
    naive = [abs(a - b) / math.sqrt(0.25 / m + 0.25 / n) for (a, m), (b, n) in zip(first, second)]
    assert sum(z > 6 for z in naive) > 10
    assert diff(tools, before, after)["changes"] == []


def test_a_branch_that_cannot_repeat_needs_few_samples(tools):
    """It comes once in 30 taken branches, so 400 samples show it 400 times."""
    def long_way_round(taken):
        chance, recording = random.Random(1), running_app()
        jumps = [Entry(at + 8, at + 0x10, Type.JUMP) for at in range(0x2040, 0x2200, 0x10)]
        for _ in range(400):
            skip = [Entry(0x2010, 0x2020, Type.COND)] * (chance.random() < taken)
            entries = [Entry(0x2208, 0x2000, Type.JUMP), *skip, Entry(0x2030, 0x2040, Type.JUMP),
                       *jumps]
            recording.sample(entries[::-1])
        return recording

    document = diff(tools, long_way_round(0.9), long_way_round(0.5))
    assert summary(document)[0] == ("direction", 0x2010)


@pytest.mark.parametrize("other", [dict(samples=3000), dict(depth=128), dict(samples=30, depth=16)],
                         ids=str)
def test_rate_and_depth_are_no_change(tools, other):
    assert diff(tools, looping(0.7), looping(0.7, seed=2, **other))["changes"] == []


def test_scaled_counts_are_no_more_evidence(tools):
    assert diff(tools, looping(0.9, 5), looping(0.5, 5))["changes"] == []
    for name in "before", "after":
        with closing(sqlite3.connect(tools.directory / name)) as database, database:
            database.execute("UPDATE windows SET slowdown = 100")
    document = json.loads(tools.brprof("diff", "--json", "before", "after").stdout)
    assert (document["after"]["totals"]["samples"], document["changes"]) == (500, [])
    assert "before has 5" in tools.try_brprof("diff", "before", "after", "--fail-above",
                                              5).complaint()


def test_samples_of_one_burst_are_one_observation(tools):
    def changes_with_bursts_of(samples, cpus=1):
        for name in "before", "after":
            with closing(sqlite3.connect(tools.directory / name)) as database, database:
                database.execute(
                    "UPDATE windows SET frequency = ?, burst_interval = ?, duration = ?",
                    [2 * samples, 500_000_000, 500_000_000 * 1000 // (samples * cpus)])
        return json.loads(tools.brprof("diff", "--json", "before", "after").stdout)["changes"]

    assert diff(tools, looping(0.9, 1000), looping(0.5, 1000))["changes"]
    assert changes_with_bursts_of(1)
    assert changes_with_bursts_of(200) == []
    assert changes_with_bursts_of(1, cpus=200) == []
    assert "one every 0.5 s" in tools.brprof("report", "--verbose", "-i", "before").stdout


@pytest.mark.parametrize("before, after", [(0, 1), (1, 0)])
def test_a_branch_that_one_side_never_took_has_flipped(tools, before, after):
    change = diff(tools, looping(before), looping(after))["changes"][0]
    assert (change["kind"], change["points"]) == ("direction", 100 * (after - before))


def test_a_branch_became_unpredictable(tools):
    document = diff(tools, looping(0.5, missed=0.01), looping(0.5, missed=0.45, seed=2))
    assert summary(document) == [("mispredictions", 0x2010)]
    assert document["changes"][0]["points"] == pytest.approx(44, abs=3)


def test_new_and_gone_branches_are_listed(tools):
    document = diff(tools, looping(1, into=looping(0, base=0x3000)),
                    looping(1, into=looping(0, base=0x4000)))
    assert summary(document) == [("new", 0x4030), ("gone", 0x3030)]
    assert [change["worse"] for change in document["changes"]] == [True, False]


def in_libraries(first, second, event=Event(), name="libone.so.1"):
    recording = running_app(event)
    recording.map(0x200000, 0x1000, f"/nowhere/{name}")
    recording.sample(ip=0x1000, times=first)
    recording.sample(ip=0x200000, times=second)
    return recording


def test_what_grew_comes_before_what_shrank(tools):
    document = diff(tools, in_libraries(900, 100), in_libraries(1200, 800, name="libone.so.2"))
    assert summary(document) == [("function", "[libone.so.2]"), ("function", "[app]")]
    assert [change["points"] for change in document["changes"]] == [30, -30]


def test_shares_of_different_events_are_not_compared(tools):
    document = diff(tools, in_libraries(900, 100), in_libraries(100, 900, Event("branch-misses")))
    assert document["changes"] == [] and "events differ" in document["notes"][0]


def test_fail_above_sets_the_status(tools):
    store(tools, looping(0.5, missed=0.01), looping(0.5, missed=0.45))
    failed = tools.try_brprof("diff", "before", "after", "--fail-above", "5%")
    assert "app+0x1010" in failed.complaint() and "app+0x1010" in failed.stdout
    tools.brprof("diff", "before", "after", "--fail-above", "60")
    tools.brprof("diff", "after", "before", "--fail-above", "0")
    tools.brprof("diff", "before", "before", "--fail-above", "0")


def test_check_that_could_not_have_failed_does_not_pass(tools):
    def stacks(samples):
        recording = running_app()
        recording.sample(times=samples)
        return recording

    for after, words in (stacks(1), "after has 1"), (stacks(500), "only before has branches"):
        store(tools, looping(0.9), after)
        tools.brprof("diff", "before", "after")
        assert words in tools.try_brprof("diff", "before", "after", "--fail-above", 5).complaint()
    store(tools, in_libraries(900, 100), in_libraries(100, 900, Event("branch-misses")))
    assert "nothing could be compared" in tools.try_brprof(
        "diff", "before", "after", "--fail-above", 5).complaint()


def test_filters_apply_to_both_sides_and_nothing_is_no_pass(tools):
    def with_other(recording):
        recording.exec("other", pid=7)
        recording.sample(pid=7, times=100)
        return recording

    store(tools, with_other(looping(0.9)), with_other(looping(0.5)))
    assert "No change" in tools.brprof("diff", "before", "after", "--comm", "other").stdout
    result = tools.try_brprof("diff", "before", "after", "--comm", "nobody", "--fail-above", 5)
    assert (result.status, result.stdout) == (1, "")


def test_thread_filter_applies_to_both_sides(tools):
    def with_idler(recording):
        recording.start_thread(5000, "idler")
        recording.sample(times=100, thread=5000)
        return recording

    store(tools, with_idler(looping(0.9)), with_idler(looping(0.5)))
    for thread, same in ("idler", True), ("app", False):
        assert same == ("No change" in tools.brprof("diff", "before", "after", "--thread",
                                                    thread).stdout)


def test_without_arguments_the_last_two_recordings_are_compared(tools):
    tools.replay(looping(0.9))
    tools.replay(looping(0.5))
    change = json.loads(tools.brprof("diff", "--json").stdout)["changes"][0]
    assert change["points"] == pytest.approx(-40, abs=5)
    assert "two profile files" in tools.try_brprof("diff", "--fail-above", 50).complaint(2)


def test_call_stacks_are_not_compared_with_history(tools):
    stacks = looping(1, 5, into=running_app(Event(filter=Filter.CALL_STACK | Filter.USER)))
    store(tools, looping(1, 5), stacks)
    assert "callstack" in tools.try_brprof("diff", "before", "after").complaint()


def test_hostile_names_stay_text(tools):
    def named(taken):
        recording = Recording()
        recording.map(0x1000, 0xff000, b"/nowhere/\x1b[2J\xff\n")
        return looping(taken, into=recording)

    assert summary(diff(tools, named(0.9), named(0.5)))[0] == ("direction", 0x2010)
    result = tools.try_brprof("diff", "before", "after", "--fail-above", 1)
    assert r"\x1b[2J\xff\x0a" in result.stdout and "\x1b" not in result.stdout + result.complaint()


@pytest.mark.unprivileged
@pytest.mark.parametrize("arguments", [
    "", "a", "a b c", "--before 2h..1h", "a b --socket s", "--before 1h --after 1h..",
    "--before 1h..2h --after 1h..", "--before .. --after 1h..", "--before x.. --after 1h..",
    "a b --fail-above nan", "a b --fail-above -1", "a b --fail-above 5x",
])
def test_wrong_usage_has_status_2(tools, arguments):
    assert "--help" in tools.try_brprof("diff", *arguments.split()).complaint(2)
