# SPDX-License-Identifier: BSD-2-Clause
"""Each field of a branch record reaches the profile with its scripted value."""

import pytest

from harness.guests.host import run_tool
from harness.guests.perf import fetch_perf
from harness.guests.script import Branch, BranchType, Sample
from .scripted import (ANY, ARENA as A, BRANCH_MISSES, CALL_STACK, COND, COUNTERS, KERNEL,
                       KERNEL_BIT, NO_CYCLES, NO_FLAGS, ROUNDS, TYPE_HARDWARE, TYPE_RAW, TYPE_SAVE,
                       USER_BIT, Recorded, install_subject, play, record_script, refusal)
from .served import BRPROF, START_TIMEOUT

SATURATED = 65535
LOOP, SKIP, ABORT, ENTER = [(A + source, A + target) for source, target in
                            [(0x340, 0x100), (0x240, 0x300), (0x140, 0x200), (0x040, 0x100)]]

# The blocks that lead up to those branches.
BEFORE_LOOP, BEFORE_SKIP, BEFORE_ABORT = [(A + at, A + at + 0x40) for at in (0x300, 0x200, 0x100)]

TIMED = [
    Sample(A + 0x108, [
        Branch(*LOOP, predicted=True, cycles=3, type=BranchType.COND, counters=[1, 0, 3, 2]),
        Branch(*SKIP, mispredicted=True, cycles=100, type=BranchType.COND, counters=[0, 2, 0, 0]),
        Branch(*ABORT, predicted=True, in_transaction=True, aborted=True, cycles=SATURATED,
               type=BranchType.UNCOND),
        Branch(*ENTER, predicted=True, in_transaction=True, cycles=9, type=BranchType.IND),
    ]),
    Sample(A + 0x108, [
        Branch(*LOOP, mispredicted=True, cycles=20, type=BranchType.COND, counters=[2, 0, 1, 3]),
        Branch(*SKIP, mispredicted=True, cycles=0, type=BranchType.COND, counters=[0, 1, 0, 0]),
        Branch(*ABORT, predicted=True, in_transaction=True, cycles=7, type=BranchType.UNCOND),
    ]),
]

SYSCALL, SYSRET = (A + 0x50, KERNEL), (KERNEL + 0x90, A + 0x52)
IN_KERNEL = (KERNEL + 8, KERNEL + 64)
MIXED = [
    Sample(A + 0x108, [Branch(*LOOP, type=BranchType.COND), Branch(*SKIP, type=BranchType.UNCOND),
                       Branch(*SYSRET, type=BranchType.COND)]),
    Sample(KERNEL + 70, [Branch(*IN_KERNEL), Branch(*SYSCALL), Branch(*LOOP)],
           kernel_frames=[KERNEL + 70, KERNEL + 0x205], user_frames=[A + 0x52]),
]

EDGE_FIELDS = "type count mispredicted predicted in_transaction aborted cycles timed".split()
RANGE_FIELDS = "count cycles timed saturated histogram".split()


def bar(low):
    return {"min": low, "max": 2 * low - 1, "count": ROUNDS}


@pytest.mark.any_kernel("6.1")
def test_timed_records_give_exact_counts_and_rankings(guest, pmu):
    pmu.act_as("intel-lbr")
    profile = record_script(guest, pmu, TIMED, "--event", "branch-misses")

    assert {(event.type, event.config) for event in profile.events} == {
        (TYPE_HARDWARE, BRANCH_MISSES)}
    assert profile.table("edges", *EDGE_FIELDS) == {
        LOOP: dict(type="conditional", count=20, mispredicted=10, predicted=10, cycles=230,
                   timed=20),
        SKIP: dict(type="conditional", count=20, mispredicted=20, predicted=0, cycles=1000,
                   timed=10),
        ABORT: dict(type="jump", count=20, mispredicted=0, predicted=20, in_transaction=20,
                    aborted=10, cycles=10 * (SATURATED + 7), timed=20),
        ENTER: dict(type="indirect_jump", count=10, mispredicted=0, predicted=10,
                    in_transaction=10, cycles=90, timed=10),
    }
    assert profile.table("ranges", *RANGE_FIELDS) == {
        BEFORE_LOOP: dict(count=20, cycles=230, timed=20, histogram=[bar(2), bar(16)]),
        BEFORE_SKIP: dict(count=20, cycles=1000, timed=10, histogram=[bar(64)]),
        BEFORE_ABORT: dict(count=10, cycles=10 * SATURATED, timed=10, saturated=10, histogram=[]),
    }

    assert [row[:5] + [cell for cell in row if cell.startswith("arena+")]
            for row in profile.rows("mispredictions")] == [
        ["66.7%", "20", "20", "100.0%", "100.0", "arena+0x240"],
        ["33.3%", "10", "20", "50.0%", "11.5", "arena+0x340"]]
    assert "of taken executions" in profile.report("mispredictions")
    assert [row[1:5] for row in profile.rows("blocks")] == [
        ["655,350", "10", "65535.0+", "arena+0x100"],
        ["1,000", "20", "100.0", "arena+0x200"],
        ["230", "20", "11.5", "arena+0x300"]]
    assert [row[:4] + row[5:6] for row in profile.rows("transactions")] == [
        ["100.0%", "10", "20", "20", "arena+0x140"]]


def occurrences(profile):
    return {ends: [(counter["occurrences"], counter["saturated"]) for counter in row["counters"]]
            for ends, row in profile.table("ranges", "counters").items()}


def record_with_perf(guest, pmu, script, events):
    recording = guest.shared / "counters.data"
    perf = guest.start([*fetch_perf(), "record", "--no-buildid", "--no-bpf-event", "--synth=no",
                        "-o", recording, "-e", events, "--", install_subject(guest)])
    perf.wait_for_output("spinning", START_TIMEOUT)
    play(pmu, script)
    perf.stop()
    run_tool(BRPROF, "import", "-o", guest.shared / "imported", recording)
    return Recorded(guest.shared / "imported")


@pytest.mark.kernels("6.12")
def test_counters_are_exact_and_the_same_through_perf(guest, pmu):
    pmu.act_as("intel-arch-lbr")
    live = record_script(guest, pmu, TIMED, "--counters", "branch-misses,r1d1,taken-branches,rc0")

    logged = [event for event in live.events if event.cpu == 0 and not event.leader]
    assert [(event.type, event.config, event.period) for event in logged] == [
        (TYPE_HARDWARE, BRANCH_MISSES, 0), (TYPE_RAW, 0x1d1, 0), (TYPE_RAW, 0x20c4, 0),
        (TYPE_RAW, 0xc0, 0)]
    assert {event.branch_sample_type for event in logged} == {COUNTERS | USER_BIT | KERNEL_BIT}
    assert occurrences(live) == {
        BEFORE_LOOP: [(30, 0), (0, 0), (40, 10), (50, 10)],
        BEFORE_SKIP: [(0, 0), (30, 0), (0, 0), (0, 0)],
        BEFORE_ABORT: [(0, 0)] * 4,
    }
    assert live.rows("blocks")[2][4:9] == ["1.5", "0.0", "2.0+", "2.5+", "arena+0x300"]
    assert "taken-branches" in live.report("blocks")

    group = ["cpu/config=0x3c,period=1000003,branch_type=any/"]
    group += [f"cpu/config={config},period=0,branch_type=counter/"
              for config in (0xc5, 0x1d1, 0x20c4, 0xc0)]
    imported = record_with_perf(guest, pmu, TIMED, "{" + ",".join(group) + "}")
    assert occurrences(imported) == occurrences(live)
    assert imported.table("edges", *EDGE_FIELDS) == live.table("edges", *EDGE_FIELDS)
    assert imported.table("ranges", *RANGE_FIELDS) == live.table("ranges", *RANGE_FIELDS)


def calls(count):
    """Innermost first."""
    return [Branch(A + 0x20 * (level + 1) + 4, A + 0x20 * level, type=BranchType.CALL)
            for level in range(count)]


def test_call_stacks_need_no_frame_pointers_and_mark_a_full_record(guest, pmu):
    pmu.act_as("intel-lbr")
    script = [Sample(A + 8, calls(3)), Sample(A + 9, calls(40)),
              Sample(KERNEL, calls(2), kernel_frames=[KERNEL], user_frames=[A + 10, 0xbad])]
    profile = record_script(guest, pmu, script, "--source", "callstack")

    [event] = profile.events
    assert event.branch_sample_type == USER_BIT | CALL_STACK | NO_FLAGS | NO_CYCLES
    assert (event.cpu, event.inherit) == (-1, 1)

    sites = [call.source for call in calls(32)]
    assert profile.json["mode"] == "callstack"
    assert profile.stacks() == {(A + 8, *sites[:3]): ROUNDS, (A + 9, *sites): ROUNDS,
                                (KERNEL, A + 10, *sites[:2]): ROUNDS}
    assert list(profile.stacks("truncated")) == [(A + 9, *sites)]
    assert profile.totals["branches"] == ROUNDS * (3 + 32 + 2)
    assert profile.all("ranges") == []

    assert "before Linux 6.15" in refusal(guest, "--source", "callstack", "--all")


@pytest.mark.any_kernel("6.12")
def test_samples_frames_and_branches_are_split_by_context(guest, pmu):
    pmu.act_as("intel-arch-lbr")
    profile = record_script(guest, pmu, MIXED)

    assert {event.branch_sample_type for event in profile.events} == {
        ANY | USER_BIT | KERNEL_BIT | TYPE_SAVE}
    assert profile.json["contexts"] == {"samples": {"kernel": 10, "user": 10},
                                        "branches": {"kernel": 20, "user": 40}}
    assert profile.stacks() == {(A + 0x108,): 10, (KERNEL + 70, KERNEL + 0x205, A + 0x52): 10}
    assert {"kernel": 2, "user": 1} in [stack["contexts"] for stack in profile.all("stacks")]
    assert "50.0% kernel, 50.0% user" in profile.report("all")
    assert "33.3% kernel, 66.7% user" in profile.report("all")


@pytest.mark.any_kernel("6.1")
def test_user_with_overrides_records_only_what_was_asked_for(guest, pmu):
    pmu.act_as("intel-lbr")
    profile = record_script(guest, pmu, MIXED, "--user", "--event", "taken-branches",
                            "--period", "10000019", "--filter", "cond", excluded=1)

    assert {(event.type, event.config, event.frequency, event.period, event.exclude_kernel,
             event.branch_sample_type) for event in profile.events} == {
        (TYPE_RAW, 0x20c4, 0, 10000019, 1, COND | USER_BIT | TYPE_SAVE)}
    # A precise event would allow large PEBS, whose samples bypass BPF.
    assert {(event.precise_ip, event.wakeup_events) for event in profile.events} == {(0, 0)}
    assert profile.counts("edges") == {LOOP: 10}
    assert profile.totals["dropped"] == {"privileged": 10}
    assert profile.all("ranges") == []
    assert profile.json["contexts"] == {"samples": {"user": 10}, "branches": {"user": 10}}


@pytest.mark.any_kernel("6.12")
def test_kernel_records_no_user_samples_or_frames(guest, pmu):
    pmu.act_as("intel-lbr")
    profile = record_script(guest, pmu, MIXED, "--kernel", excluded=1)

    assert profile.counts("edges") == {IN_KERNEL: 10, SYSCALL: 10}
    assert profile.stacks() == {(KERNEL + 70, KERNEL + 0x205): 10}
