# SPDX-License-Identifier: BSD-2-Clause
"""Each step is counted under the callers that it really ran under."""

from collections import Counter

import pytest

from harness.model import DEPTH, run_program, sampled_program
from harness.profile import addresses, symbols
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


MAIN, WORK, HELP, LEAF = 0x10000, 0x20000, 0x30000, 0x40000
START, BOTTOM = 0x5005, 0xf005
CALL_WORK = Entry(MAIN + 0x10, WORK, Type.CALL)
CALL_HELP = Entry(WORK + 0x30, HELP, Type.CALL)
HELP_RETURNS = Entry(HELP + 0x20, WORK + 0x35, Type.RETURN)
MAIN_LOOP, WORK_LOOP, HELP_LOOP = (Entry(at + 0x18, at + 8, Type.COND) for at in (MAIN, WORK, HELP))
IN_MAIN, IN_WORK = (START,), (MAIN + 0x15, START)
IN_HELP = (WORK + 0x35, *IN_WORK)

# The entries with their true callers, the stack of a later time, and whether the sample is marked.
LATER_STACKS = {
    "a jump": ([(WORK_LOOP, IN_WORK), (CALL_WORK, IN_MAIN)], [WORK + 0x900, *IN_WORK], False),
    "a call": ([(WORK_LOOP, IN_WORK), (CALL_WORK, IN_MAIN)], [HELP + 4, *IN_HELP], False),
    "two calls from a loop": ([(WORK_LOOP, IN_WORK)] * 3, [LEAF, HELP + 0x15, *IN_HELP], False),
    "a call of the next function": (
        [(WORK_LOOP, IN_WORK), (CALL_WORK, IN_MAIN)], [WORK + 0x60, *IN_HELP], False),
    "the same call again": (
        [(HELP_RETURNS, IN_HELP), (CALL_HELP, IN_WORK), (CALL_WORK, IN_MAIN)],
        [HELP, *IN_HELP], False),
    "a return": (
        [(HELP_LOOP, IN_HELP), (CALL_HELP, IN_WORK), (CALL_WORK, IN_MAIN)],
        [WORK + 0x40, *IN_WORK], True),
    "two returns and a call": (
        [(HELP_LOOP, IN_HELP), (CALL_HELP, IN_WORK), (CALL_WORK, IN_MAIN), (MAIN_LOOP, IN_MAIN)],
        [LEAF, MAIN + 0x45, START], True),
}


@pytest.mark.parametrize("missed", LATER_STACKS)
def test_stack_is_taken_back_over_the_branches_that_the_record_missed(tools, missed):
    truth, stack, marked = LATER_STACKS[missed]
    recording = running_app()
    recording.sample([entry for entry, _ in truth], chain=[Context.USER, *stack])
    profile = tools.replay(recording, "--callers", "all")
    assert profile.by_caller("edges") == Counter(
        ((entry.source, entry.target), callers) for entry, callers in truth)
    assert profile.totals.get("approximate_samples", 0) == marked
    assert profile.stacks() == {tuple(stack): 1}


def test_sample_is_marked_if_its_stack_and_its_record_do_not_meet(tools):
    recording = running_app()
    recording.sample([HELP_LOOP] * 3, chain=[Context.USER, WORK + 0x40, *IN_WORK])
    # The unwinder has missed a frame, as one that follows frame pointers does in a leaf.
    recording.sample([CALL_HELP, WORK_LOOP], chain=[Context.USER, HELP, *IN_WORK])
    recording.sample([HELP_LOOP], chain=[Context.USER, HELP + 0x10, *IN_HELP])
    profile = tools.replay(recording)
    assert profile.by_caller("edges")[(WORK_LOOP.source, WORK_LOOP.target), IN_WORK] == 1
    assert profile.totals["approximate_samples"] == 2
    assert "approximate in 2 of 3 samples" in tools.brprof(
        "report", "-i", tools.profile_path).stdout


def recurses(step):
    functions = [address >> 12 for address in (step.entry.target, *step.callers_after)]
    return len(set(functions)) < len(functions)


def test_sample_of_a_random_program_with_skid_has_its_true_callers_or_is_marked(tools):
    """Each sample has a process to itself. Recursion can hide a missed call from any method."""
    steps, recording, truths = list(run_program(seed=2, length=10000)), running_app(), {}
    for pid, end in enumerate(range(DEPTH, len(steps) - 3, 13), PID + 1):
        seen, later = steps[end - DEPTH:end], steps[end + pid % 3]
        if seen[-1].entry != seen[-2].entry and not (recurses(seen[-1]) or recurses(later)):
            recording.fork(pid)
            recording.sample([step.entry for step in reversed(seen)], pid=pid,
                             chain=[Context.USER, later.entry.target, *later.callers_after, BOTTOM])
            truths[pid] = Counter(
                ((step.entry.source, step.entry.target), (*step.callers_before, BOTTOM)[:2])
                for step in seen)

    profile = tools.replay(recording)
    wrong_and_unmarked = [
        process["pid"] for process in profile.processes
        if "approximate_samples" not in process["totals"] and truths[process["pid"]] != {
            (addresses([edge["from"], edge["to"]]), addresses(row["callers"])): row["count"]
            for edge in process["edges"] for row in edge["by_caller"]}]
    assert wrong_and_unmarked == []
    assert 0 < profile.totals["approximate_samples"] < len(truths) / 2


THUNK = 0x50000
THUNKS = {
    "safe return": [Entry(THUNK + 5, WORK + 0x35, Type.RETURN),
                    Entry(THUNK + 0x20, THUNK, Type.CALL),
                    Entry(HELP + 0x20, THUNK + 0x20, Type.JUMP), CALL_HELP],
    "retpoline": [HELP_RETURNS, Entry(THUNK + 16, HELP, Type.RETURN),
                  Entry(THUNK, THUNK + 12, Type.CALL), Entry(WORK + 0x30, THUNK, Type.CALL)],
}


@pytest.mark.parametrize("thunk", THUNKS)
def test_call_within_a_thunk_shifts_no_callers(tools, thunk):
    recording = running_app()
    for stack in [WORK + 0x38, *IN_WORK], [LEAF, WORK + 0x45, *IN_WORK]:
        recording.sample([*THUNKS[thunk], WORK_LOOP, CALL_WORK], chain=[Context.USER, *stack])
    profile = tools.replay(recording)
    assert profile.by_caller("edges")[(WORK_LOOP.source, WORK_LOOP.target), IN_WORK] == 2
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
