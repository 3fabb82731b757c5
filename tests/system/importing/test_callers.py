# SPDX-License-Identifier: BSD-2-Clause
"""Each step is counted under the callers that it really ran under."""

from collections import Counter

import pytest

from harness.model import sampled_program
from harness.profile import symbols
from harness.recording import (KERNEL, PID, Context, Entry, Event, Filter, Mode, Recording, Type,
                               running_app)
from harness.workloads import build_id, file_offsets

CALL_STACK = Event(filter=Filter.CALL_STACK | Filter.USER)


@pytest.mark.parametrize("options, limit", [
    ([], 2), (["--callers", 1], 1), (["--callers", 5], 5), (["--callers", "all"], None),
], ids=["default", "1", "5", "all"])
def test_typed_entries_are_counted_under_their_true_callers(tools, options, limit):
    recording, edges, ranges = sampled_program(limit)
    profile = tools.replay(recording, *options)
    assert profile.by_caller("edges") == edges
    assert profile.by_caller("ranges") == ranges
    assert not profile.json.get("approximate")


def test_no_callers_leaves_the_flat_counts_alone(tools):
    recording, edges, ranges = sampled_program(0)
    profile = tools.replay(recording, "--callers", 0)
    assert profile.counts("edges") == {ends: count for (ends, _), count in edges.items()}
    assert profile.counts("ranges") == {ends: count for (ends, _), count in ranges.items()}
    assert not any(row["callers"] for edge in profile.all("edges")
                   for row in edge.get("by_caller", []))


def test_untyped_entries_take_the_sampled_stack_and_mark_the_window_approximate(tools):
    recording = running_app()
    recording.sample([Entry(0x2010, 0x3000), Entry(0x1010, 0x2000)],
                     chain=[Context.USER, 0x3000, 0x2015, 0x1015, 0x5005])
    profile = tools.replay(recording)
    assert profile.by_caller("edges") == {((0x2010, 0x3000), (0x2015, 0x1015)): 1,
                                          ((0x1010, 0x2000), (0x2015, 0x1015)): 1}
    assert profile.json["windows"][0]["approximate"] is True


def test_user_branches_before_a_system_call_keep_their_user_callers(tools):
    recording = running_app()
    recording.sample([Entry(KERNEL + 0x10, KERNEL + 0x100, Type.CALL),
                      Entry(0x2020, KERNEL, Type.SYSCALL), Entry(0x1010, 0x2000, Type.CALL)],
                     chain=[Context.KERNEL, KERNEL + 0x104, KERNEL + 0x15,
                            Context.USER, 0x2022, 0x1015, 0x5005], mode=Mode.KERNEL)
    edges = tools.replay(recording).by_caller("edges")
    assert edges[(0x2020, KERNEL), (0x1015, 0x5005)] == 1
    assert edges[(0x1010, 0x2000), (0x5005,)] == 1


def test_return_address_is_named_by_the_instruction_before_it(tools, spin):
    boundary = 0x400000 + file_offsets(spin, "in_main").stop
    assert boundary == 0x400000 + file_offsets(spin, "in_thread").start
    recording = Recording()
    recording.exec("spin")
    recording.map(0x400000, 0x10000, str(spin), build_id=build_id(spin))
    recording.sample([Entry(boundary, boundary)], chain=[Context.USER, boundary, boundary])

    process = tools.replay(recording).process(pid=PID)
    assert symbols(process["stacks"][0]["frames"]) == ["in_thread", "in_main"]
    assert symbols(process["edges"][0]["by_caller"][0]["callers"]) == ["in_main"]


def test_call_stack_entries_give_frames_and_call_edges_but_no_ranges(tools):
    recording = running_app(CALL_STACK)
    recording.sample([Entry(0x2010, 0x3000), Entry(0x2010, 0x3000), Entry(0x1010, 0x2000)],
                     ip=0x3008, times=2)
    profile = tools.replay(recording)
    assert profile.stacks() == {(0x3008, 0x2010, 0x2010, 0x1010): 2}
    assert profile.counts("edges") == {(0x2010, 0x3000): 4, (0x1010, 0x2000): 2}
    assert profile.by_caller("edges")[(0x1010, 0x2000), ()] == 2
    assert not profile.all("ranges")
    assert profile.json["mode"] == "callstack"


def test_call_stack_entries_are_never_summed_with_branch_history(tools):
    recording = running_app(Event(), CALL_STACK)
    recording.sample([Entry(0x1010, 0x2000)], event=0, times=3)
    recording.sample([Entry(0x1010, 0x2000)], event=1, times=2)
    assert tools.replay(recording).counts("edges") == {(0x1010, 0x2000): 3}
    assert tools.export("--mode", "callstack").counts("edges") == {(0x1010, 0x2000): 2}
    assert "2 samples are left out" in tools.brprof("report", "-i", tools.profile_path).stderr


def test_one_process_never_gets_the_callers_of_another(tools):
    """Where two processes' records lie must not cancel a difference between their callers."""
    recording, jump = running_app(), Entry(0x1000, 0x2000, Type.JUMP)
    callers = [0x400000 ^ step << 11 for step in range(1024)]
    recording.fork(PID + 1)
    recording.sample([jump], chain=[Context.USER, jump.target, callers[0]])
    for caller in callers:
        recording.sample([jump], chain=[Context.USER, jump.target, caller], pid=PID + 1)

    expected = Counter(((jump.source, jump.target), (caller,)) for caller in [callers[0], *callers])
    assert tools.replay(recording, "--callers", 1).by_caller("edges") == expected
