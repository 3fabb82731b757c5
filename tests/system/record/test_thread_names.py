# SPDX-License-Identifier: BSD-2-Clause
"""A sample stays under its thread's name, and a process is still one process."""

import json
import os
import signal
from collections import Counter

import pytest

from harness.recording import PID, Context, Entry, running_app
from harness.users import ALICE
from harness.waiting import wait_for

STACKS = ("--source", "stacks", "--user", "-F", 4999)
LIBRARY = 0x7f0000000000
MAIN, READ, WRITE = Entry(0x2100, 0x2000), Entry(0x3100, 0x3000), Entry(LIBRARY + 16, LIBRARY)


def ends(entry):
    return entry.source, entry.target


def threaded_app():
    """All threads take the branch MAIN. Only `writer` is seen in the library."""
    recording = running_app()
    recording.map(LIBRARY, 0x1000, "/nowhere/lib.so", build_id="ab" * 20)
    recording.start_thread(PID + 1, "reader-1")
    recording.start_thread(PID + 2, "reader-2")
    recording.start_thread(PID + 3, "writer")
    recording.sample([MAIN], times=1)
    recording.sample([READ, MAIN], times=2, thread=PID + 1)
    recording.sample([READ, MAIN], times=4, thread=PID + 2)
    recording.sample([WRITE, MAIN], times=8, thread=PID + 3)
    return recording


SAMPLES = {"writer": 8, "reader-2": 4, "reader-1": 2, "app": 1}


def threads_in(profile, function):
    return {stack["thread"] for stack in profile.all("stacks")
            if stack["frames"][0].get("symbol") == function}


def view(tools, *arguments):
    report = json.loads(tools.brprof("report", "-v", "threads", "--json", *arguments).stdout)
    return {row.get("thread"): row["samples"] for row in report["views"]["threads"]["rows"]}


def test_recording_has_the_names_of_threads_under_one_process(tools, relabel):
    profile = tools.record(*STACKS, "--", relabel, "early=30", "thread", "name=io", "late=30")
    assert threads_in(profile, "early") == {"relabel"} and threads_in(profile, "late") == {"io"}
    assert {thread["thread"]: thread["samples"]
            for thread in profile.process(comm="relabel")["threads"]}.keys() == {"relabel", "io"}

    alone = tools.export("--thread", "io")
    assert (alone.samples_in("early"), alone.samples_in("late")) == (0, profile.samples_in("late"))


@pytest.mark.slow
def test_recording_of_several_windows_keeps_the_names_of_a_pool(tools, relabel):
    profile = tools.record(*STACKS, "--", "sh", "-c", '(sleep 2; echo) | "$0" pool=40 wait',
                           relabel)
    assert sum(name.startswith("worker-") for name in profile.threads()) > 16
    assert "worker-*" not in profile.threads()


def test_import_follows_names_as_perf_does(tools):
    recording = running_app()
    recording.start_thread(PID + 1)
    recording.sample(times=1, thread=PID + 1)
    recording.rename("first", thread=PID + 1)
    recording.sample(times=2, thread=PID + 1)
    recording.start_thread(PID + 2, creator=PID + 1)
    recording.rename("second", thread=PID + 1)
    recording.sample(times=4, thread=PID + 1)
    recording.sample(times=8, thread=PID + 2)
    recording.start_thread(PID + 1)
    recording.sample(times=16, thread=PID + 1)
    expected = {"app": 17, "first": 10, "second": 4}

    assert tools.replay(recording).threads() == expected
    assert Counter(tools.check("perf", "script", "-i", "perf.data", "-F", "comm").stdout.split()
                   ) == expected


def test_thread_that_was_never_announced_has_no_name_and_the_filter_says_so(tools):
    recording = threaded_app()
    recording.sample(times=16, thread=PID + 9)
    assert tools.replay(recording).threads() == SAMPLES | {None: 16}
    assert "leaves out 16 samples whose thread is unknown" in tools.brprof(
        "report", "-i", tools.profile_path, "--thread", "writer").stderr


def test_process_is_listed_once_with_each_branch_once(tools, daemon):
    daemon.replay(threaded_app())
    for profile in tools.replay(threaded_app()), daemon.profile():
        (process,) = profile.processes
        assert (process["pid"], process["comm"], process["totals"]["samples"]) == (PID, "app", 15)
        assert [edge["count"] for edge in process["edges"]] == [15, 8, 6]
        assert [(thread["thread"], thread["samples"], thread["branches"])
                for thread in process["threads"]] == [
            ("writer", 8, 16), ("reader-2", 4, 8), ("reader-1", 2, 4), ("app", 1, 1)]
        assert profile.threads() == SAMPLES
    (listed,) = daemon.call("ListProcesses")["processes"]
    assert listed["totals"] == process["totals"] and listed["threads"] == process["threads"]


def test_filter_takes_a_name_or_a_pattern_from_a_file_and_from_the_daemon(tools, daemon):
    tools.replay(threaded_app())
    daemon.replay(threaded_app())
    for source in ("-i", tools.profile_path), ("--socket", daemon.socket):
        assert view(tools, *source) == SAMPLES
        assert tools.export(*source, "--thread", "writer").counts("edges") == {
            ends(MAIN): 8, ends(WRITE): 8}
        assert tools.export(*source, "--thread", "read*").counts("edges") == {
            ends(MAIN): 6, ends(READ): 6}
        assert tools.export(*source, "--build-id", "abab").threads() == SAMPLES
        folded = tools.brprof("export", "-f", "folded", *source, "--thread", "*-2").stdout
        assert [line.split()[-1] for line in folded.splitlines()] == ["4"]
        assert "there are samples of writer, reader-2, reader-1, app" in tools.brprof(
            "report", *source, "--comm", "app", "--thread", "reader").stderr

    assert [(branch["pid"], branch["count"]) for branch in daemon.call(
        "HotBranches", thread="reader-1")["branches"]] == [(PID, 2), (PID, 2)]
    assert daemon.call("GetTimeline", thread="writer")["series"][0]["total"] == 8
    assert daemon.call("ListProcesses", ALICE, thread="writer")["processes"] == []


def test_full_report_shows_threads_only_if_any_has_a_name_of_its_own(tools):
    tools.replay(threaded_app())
    report = tools.brprof("report", "-i", tools.profile_path).stdout
    assert ["53.3%", "8", "16", "app", "writer"] in [
        line.replace("~", "").split() for line in report.splitlines()]

    plain = running_app()
    plain.sample([MAIN])
    assert tools.replay(plain).threads() == {"app": 1}
    assert "Threads" not in tools.brprof("report", "-i", tools.profile_path).stdout


def test_name_of_a_thread_stays_text(tools):
    names = [b"\x1b[2J\n", b"</script><b>", b"a'; DROP--\\", b"[w]?\xff"]
    recording = running_app()
    for number, name in enumerate(names, 1):
        recording.start_thread(PID + number, name)
        recording.sample([MAIN], times=number, thread=PID + number)
    assert len(tools.replay(recording).threads()) == 4

    source = ("-i", tools.profile_path)
    assert "\x1b" not in tools.brprof("report", *source).stdout
    assert "\x1b" not in tools.brprof("report", *source, "--thread", "none").stderr
    page = tools.brprof("export", "-f", "html", *source).stdout
    assert "DROP--" in page and "</script><b>" not in page
    for wanted, samples in ("a'; DROP--\\", 3), ("[w]?*", 4), ("?*", 0):
        assert tools.export("--thread", wanted).totals["samples"] == samples


def test_files_of_single_threads_merge_into_the_whole(tools):
    whole = tools.replay(threaded_app())
    for name in "read*", "*r*", "app":
        tools.brprof("merge", "-o", f"{name}.brprof", "--thread", name, tools.profile_path)
    tools.brprof("merge", "-o", "all.brprof", "read*.brprof", "*r*.brprof", "app.brprof")
    merged = tools.export("-i", "all.brprof")
    assert merged.threads() == SAMPLES and merged.counts("edges") == whole.counts("edges")


def test_download_without_threads_is_not_merged_with_the_threads_that_it_holds(tools, daemon):
    daemon.replay(threaded_app())
    files = daemon.download("apart"), daemon.download("joined", summed=True, without_threads=True)
    assert "cannot be summed exactly" in tools.try_brprof("merge", "-o", "all", *files).complaint()


def test_daemon_is_filtered_by_a_name_that_is_not_utf8(tools, daemon):
    recording = threaded_app()
    recording.start_thread(PID + 4, b"caf\xe9")
    recording.sample([MAIN], times=16, thread=PID + 4)
    daemon.replay(recording)
    report = tools.brprof("report", "-v", "branches", "--json", "--socket", daemon.socket,
                          "--thread", os.fsdecode(b"caf\xe9"))
    assert json.loads(report.stdout)["totals"]["samples"] == 16


def letters(number):
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


def test_names_beyond_the_limit_are_summed_by_pool_and_no_sample_is_lost(tools):
    recording = running_app()
    for number in range(1, 3001):
        recording.start_thread(PID + number, f"conn-{number}" if number % 2 else letters(number))
        recording.sample([MAIN], thread=PID + number)

    profile = tools.replay(recording)
    threads = profile.threads()
    assert (len(threads), threads["conn-*"], threads["*"]) == (256 + 2, 1500 - 128, 1500 - 128)
    assert profile.counts("edges") == {ends(MAIN): 3000}
    assert tools.export("--thread", "conn-*").totals["samples"] == 1500
    assert "leaves out 2,744 samples of threads that were summed" in tools.brprof(
        "report", "-i", tools.profile_path, "--thread", "conn-2999").stderr


def test_ranking_of_many_processes_sums_their_threads_by_program_and_pool(tools):
    recording = running_app()
    for pid in range(10_000, 10_000 + 3 * 600, 3):
        recording.fork(pid)
        recording.start_thread(pid + 1, f"job-{pid}", pid)
        recording.start_thread(pid + 2, "logger", pid)
        recording.sample([MAIN], [Context.USER, 0x2000], pid=pid, thread=pid + 1, times=2)
        recording.sample([MAIN], [Context.USER, 0x2000], pid=pid, thread=pid + 2)

    assert len(tools.replay(recording).threads()) == 601
    assert view(tools, "-i", tools.profile_path) == {"job-*": 1200, "logger": 600}
    assert view(tools, "-i", tools.profile_path, "--thread", "job-10003") == {"job-10003": 2}


def start_waiting(tools, *command):
    workload = tools.start(*command)
    workload.wait_for_output("waiting")
    return workload


@pytest.mark.slow
def test_merged_history_sums_a_large_pool_and_still_joins_earlier_downloads(tools, daemon, relabel):
    workload = start_waiting(tools, relabel, "wait", "pool=200", "thread", "name=io-1", "late=30",
                             "name=last", "late=100", "wait")
    daemon.start("--pid", workload.pid, *STACKS, "--flush-interval", "100ms")
    workload.tell()
    wait_for(lambda: daemon.profile().threads()["last"], "all earlier samples")
    before = daemon.profile().threads()
    assert sum(name.startswith("worker-") for name in before) == 16 + 1 and before["worker-*"]
    assert daemon.status()["limits_reached"]["thread_names"] > 0
    early = daemon.download("early.brprof")

    daemon.reload("[history]\nmerge_after = 1s\n")
    pool = sum(count for name, count in before.items() if name.startswith("worker-"))
    wait_for(lambda: daemon.profile().threads()["worker-*"] == pool, "the pool's sum")
    assert daemon.profile().threads()["io-1"] == before["io-1"]

    tools.brprof("merge", "-o", tools.profile_path, early, daemon.download("late.brprof"))
    assert tools.export("--thread", "worker-*").totals["samples"] == pool


@pytest.mark.slow
def test_table_that_is_not_drained_gives_up_names_and_not_stacks(tools, daemon, relabel):
    workload = start_waiting(tools, relabel, "wait", "pool=1000", "wait")
    daemon.start("--pid", workload.pid, *STACKS, "--memory", "384K")
    daemon.process.signal(signal.SIGSTOP)
    workload.tell()
    workload.wait_for_output("waiting", 2)
    daemon.process.signal(signal.SIGCONT)

    wait_for(lambda: daemon.profile().threads()["*"], "samples of other threads")
    profile = daemon.profile()
    assert profile.threads().total() == profile.totals["samples"]
