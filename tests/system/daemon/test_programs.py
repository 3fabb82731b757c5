# SPDX-License-Identifier: BSD-2-Clause
"""Brief processes, which the history and the commands sum by program."""

import json
import random
from collections import Counter

import pytest

from harness.recording import Context, Entry, Recording
from harness.users import ALICE
from harness.varlink import request
from harness.waiting import wait_for

BRIEF = 30


@pytest.mark.slow
def test_history_sums_ended_processes_for_their_owner_and_keeps_the_rest(daemon, tools, spin,
                                                                         cgroup):
    daemon.start("--cgroup", cgroup.path, "--source", "stacks", "-F", 999, "--user",
                 "--flush-interval", "200ms", "--merge-after", "1s")
    as_alice = ("setpriv", f"--reuid={ALICE.uid}", f"--regid={ALICE.gid}", "--clear-groups")
    sleeper = cgroup.start("idle.service", spin, "main=20", "wait")
    sleeper.wait_for_output("waiting")
    for prefix in (), as_alice:
        cgroup.start("build.service", *prefix, "sh", "-c",
                     f'for i in $(seq {BRIEF}); do "$0" main=8; done', spin).wait()

    def sums(user=None):
        listed = daemon.call("ListProcesses", user, comm=spin.name)["processes"]
        return {process["uid"]: process for process in listed if "pid" not in process}

    wait_for(lambda: len(sums()) == 2, "a sum for each user")
    assert list(sums(ALICE)) == [ALICE.uid]
    assert sums()[0].keys() >= {"exe", "boot_id"} and "start_time" not in sums()[0]
    assert sums()[0]["unit"] == "build.service"

    samples = daemon.status()["totals"]["samples"]
    wait_for(lambda: daemon.profile().totals["samples"] == samples, "every sample")
    assert daemon.profile(pid=sleeper.pid).totals["samples"] > 0
    summed = next(process for process in daemon.profile(ALICE, comm=spin.name).processes
                  if "pid" not in process)
    assert any(stack["frames"][0].get("symbol") == "count" for stack in summed["stacks"])

    timeline = daemon.call("GetTimeline", by="unit")
    assert sum(window["samples"] for window in timeline["windows"]) == samples
    assert {series["unit"]: sum(series["samples"]) for series in timeline["series"]} == {
        unit: daemon.profile(unit=unit).totals["samples"]
        for unit in ("build.service", "idle.service")}
    timeline = daemon.call("GetTimeline", ALICE, by="unit")
    assert [series["unit"] for series in timeline["series"]] == ["build.service"]
    assert "pids are no longer kept" in tools.brprof(
        "report", "--socket", daemon.socket, "--since", "1h", "--pid", 1).stderr


def many_processes():
    """100 runs of one binary at as many addresses, and the count of each branch by its offsets."""
    chance, recording, branches = random.Random(1), Recording(), Counter()
    for pid in range(1000, 1100):
        base = pid << 24
        recording.exec("app", pid)
        recording.map(base, 0x100000, "/nowhere/app", pid=pid, build_id="ab" * 20)
        for _ in range(5):
            offset, times = chance.randrange(1, 20) * 0x100, chance.randrange(1, 4)
            recording.sample([Entry(base + offset, base + offset - 0x10)],
                             [Context.USER, base + offset, base + 0x9000], pid=pid, times=times)
            branches[offset, offset - 0x10] += times
    return recording, branches


def offsets(rows):
    return {(int(row["from"]["offset"], 16), int(row["to"]["offset"], 16)): row["count"]
            for row in rows}


def test_many_processes_are_summed_for_a_ranking_and_apart_in_an_export(daemon, tools):
    recording, branches = many_processes()
    assert len(tools.replay(recording).processes) == 100
    daemon.replay(recording)
    assert len(daemon.profile().processes) == 100
    assert offsets(daemon.call("HotBranches", limit=100)["branches"]) == branches

    for source in ("-i", tools.profile_path), ("--socket", daemon.socket):
        for filters in (), ("--build-id", "abab"):
            report = tools.brprof("report", "-v", "branches", "-n", 100, "--json",
                                  *source, *filters)
            assert offsets(json.loads(report.stdout)["views"]["branches"]["rows"]) == branches
        assert "summed as 1 program" in tools.brprof("report", "--verbose", *source).stdout


def test_download_of_single_windows_refuses_to_leave_detail_out(daemon):
    daemon.replay(many_processes()[0])
    with daemon.connect() as client:
        assert client.exchange(request("Download", True, stacks="none")) == {
            "error": "org.varlink.service.InvalidParameter", "parameters": {"parameter": "summed"}}
