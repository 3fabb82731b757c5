# SPDX-License-Identifier: BSD-2-Clause
"""CPU time in diff, and each side's own filters. Every made-up sample stands for a millisecond."""

import json
import sqlite3
from contextlib import closing

import pytest

from harness.recording import Event, running_app
from ..views.subjects import BASE, link, offsets_of_labels, running
from .test_diff import in_libraries, looping, store, summary

TIMER = Event("cpu-clock", period=10**6)


def timed(tools, before, after, seconds=(10, 10)):
    store(tools, in_libraries(*before, TIMER), in_libraries(*after, TIMER))
    for name, duration in zip(("before", "after"), seconds):
        with closing(sqlite3.connect(tools.directory / name)) as database, database:
            database.execute("UPDATE windows SET start_time = ?, end_time = ?, duration = ?",
                             [10**18, 10**18 + duration * 10**9, duration * 10**9])


def document(tools, *options):
    return json.loads(tools.brprof("diff", "--json", *options).stdout)


def times(tools, *options):
    time = document(tools, "before", "after", *options)["cpu_time"]
    return {row.get("function", time["per"]):
            (round(row["before"], 9), round(row["after"], 9), row["changed"])
            for row in [time, *time["functions"]]}


def gate(tools, percent, *options):
    return tools.try_brprof("diff", "before", "after", "--fail-slower", percent, *options)


def test_an_even_slowdown_changes_no_share_but_fails_on_time(tools):
    timed(tools, (2000, 1000), (4000, 2000))
    assert document(tools, "before", "after", "--fail-above", 0)["changes"] == []
    assert times(tools) == {"run": (3, 6, True), "[app]": (2, 4, True),
                            "[libone.so.1]": (1, 2, True)}

    failed = gate(tools, 80)
    assert "all functions rose by 100%" in failed.complaint()
    assert ["2000", "ms", "4000", "ms", "+2000", "ms", "+100%", "[app]", "app"] in [
        line.split() for line in failed.stdout.splitlines()]
    assert gate(tools, 100).status == 0
    tools.brprof("diff", "after", "before", "--fail-slower", 0)


def test_a_function_cannot_hide_behind_another_that_shrank(tools):
    timed(tools, (4000, 1000), (3000, 2000))
    assert times(tools)["run"] == (5, 5, False)
    assert "[libone.so.1] rose by 20%" in gate(tools, 10).complaint()
    assert gate(tools, 20).status == 0


@pytest.mark.parametrize("before, after", [((60, 40), (75, 50)), ((20000, 20000), (20400, 20400))],
                         ids=["few samples", "usual drift"])
def test_noise_fails_no_gate(tools, before, after):
    timed(tools, before, after)
    result = gate(tools, 0)
    assert result.status == 0 and "within noise" in result.stdout and "No change" in result.stdout


@pytest.mark.parametrize("name, status", [("clear_page_erms", 0), ("clear_page_dirty_for_io", 1)])
def test_the_kernel_s_clearing_of_pages_fails_no_gate(tools, name, status):
    source = tools.write("kernel.c", f"void work(void) {{}} void {name}(void) {{}}")
    kernel = link(source, tools.directory / "kernel")
    at = offsets_of_labels(kernel, "work")

    def run(clearing):
        recording = running(kernel)
        recording.events = (TIMER,)
        recording.sample(ip=BASE + at["work"], times=2000)
        recording.sample(ip=BASE + at[name], times=clearing)
        return recording

    store(tools, run(10), run(1000))
    for side in "before", "after":
        with closing(sqlite3.connect(tools.directory / side)) as database, database:
            database.execute("UPDATE binaries SET path = '[kernel.kallsyms]'")
    for option in "--fail-above", "--fail-slower":
        result = tools.try_brprof("diff", "before", "after", option, 5)
        assert result.status == status and name in result.stdout


def test_spans_are_compared_by_the_second_or_by_their_work(tools):
    timed(tools, (2000, 1000), (4000, 2000), seconds=(10, 20))
    assert times(tools, "--per", "second")["second"] == (0.3, 0.3, False)
    assert times(tools, "--before", "@1000000000..")["second"] == (0.3, 0.3, False)
    assert times(tools, "--per", "1000:4000")["work"] == (0.003, 0.0015, True)
    assert [gate(tools, 5, "--per", per).status for per in ("run", "second", "1:2", "1:1")] == [
        1, 0, 0, 1]


def test_another_rate_is_no_change_of_time(tools):
    store(tools, in_libraries(2000, 1000, TIMER),
          in_libraries(4000, 2000, Event("cpu-clock", period=500_000)))
    assert times(tools)["run"] == (3, 3, False)


def test_samples_that_stand_for_no_time_cannot_pass(tools):
    misses = Event("branch-misses")
    store(tools, in_libraries(900, 100, misses), in_libraries(900, 100, misses))
    assert "cpu_time" not in document(tools, "before", "after")
    assert "cannot judge" in gate(tools, 5).complaint()


@pytest.fixture
def canary(tools):
    """One profile, in which `app` takes a branch in 90% of its runs and `canary` in 50%."""
    recording = looping(0.9, into=running_app(TIMER))
    recording.exec("canary")
    recording.map(0x1000, 0xff000, "/nowhere/app")
    tools.brprof("import", "-o", "both", tools.write("both.data", looping(0.5, into=recording)))
    return "-i", "both", "--before", "comm=app", "--after", "comm=canary"


def test_each_side_has_its_own_filters(tools, canary):
    result = tools.brprof("diff", "--json", *canary, "--comm", "replaced")
    found = json.loads(result.stdout)
    assert summary(found)[0] == ("direction", 0x2010) and result.stderr == ""
    assert [(found[side]["input"], found[side]["totals"]["samples"])
            for side in ("before", "after")] == [("comm=app", 300), ("comm=canary", 300)]
    assert tools.try_brprof("diff", *canary, "--after", "pid=1").status == 1


def test_times_of_other_processes_are_compared_only_when_told_how(tools, canary):
    assert "--per" in tools.try_brprof("diff", *canary, "--fail-slower", 5).complaint()
    assert document(tools, *canary, "--per", "1:1")["cpu_time"]["after"] == pytest.approx(0.3)


@pytest.mark.unprivileged
@pytest.mark.parametrize("arguments, words", [
    ("--before colour=red --after comm=b", "the keys are pid, comm"),
    ("--before since=1h --after comm=b", "is not a filter"),
    ("--before pid=x --after comm=b", "pid=x"), ("--before comm= --after comm=b", "empty"),
    ("--before host=a --after host=b", "need --fleet"), ("--before comm=a", "--after"),
    ("a b --per 1", "--per"), ("a b --per 1:0", "--per"), ("a b --per inf:1", "--per"),
    ("a b --fail-slower nan", "percentage"), ("a b --fail-slower -1", "percentage"),
    ("a b" + " --after pid=1" * 17, "16 filters"),
])
def test_wrong_usage_is_explained(tools, arguments, words):
    assert words in tools.try_brprof("diff", *arguments.split()).complaint(2)
