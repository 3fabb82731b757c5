# SPDX-License-Identifier: BSD-2-Clause
"""Made-up hardware records, whose exact counts are known, in one export."""

import re

import pytest
from harness.recording import KERNEL, Entry, Event, Filter, Mode, Recording, Type
from harness.workloads import build_id, output_of
from .builds import LLVM, LOAD_BIAS, SOURCES, Build
from .consumers import (bolt_entries, export, gcc_dump, llvm_entries, perf2bolt, profgen, refusal,
                        try_export)

OUTSIDE = 0x7f0000001000


def rows(path):
    """A BOLT export's counts by letter and addresses."""
    found = {}
    for letter, first, second, *counts in map(str.split, path.read_text().splitlines()):
        key = (letter, *(None if word == "X:0" else int(word, 16) for word in (first, second)))
        assert key not in found
        found[key] = tuple(map(int, counts))
    return found


def imported(tools, name, recording):
    tools.brprof("import", "-o", name, tools.write("perf.data", recording))
    return name


def calls(app, callee, times, depth=2, event=Event(), pid=1):
    recording = app.running(event, pid=pid)
    recording.sample(app.call_and_return("turn", callee) * (depth // 2), times=times, pid=pid)
    return recording


def merged_entries(tools, app, *recordings):
    names = [imported(tools, f"{i}.brprof", recording) for i, recording in enumerate(recordings)]
    tools.brprof("merge", "-o", tools.profile_path, *names)
    found = rows(export(tools, "bolt", app.binary))
    return {callee: found["B", app.find("turn", f"call.*<{callee}>"), app.find(callee)][0]
            for callee in ("rare", "often")}


def test_mispredictions_reach_bolt_with_their_exact_counts(tools, app):
    recording = app.running()
    recording.sample(app.call_and_return("turn", "rare", mispredicted=True), times=7)
    recording.sample(app.call_and_return("turn", "rare", predicted=True), times=93)
    tools.replay(recording)
    [edge] = perf2bolt(tools, app.binary, export(tools, "bolt", app.binary))
    assert (edge.source, edge.target, edge.count, edge.mispredicted) == ("turn", "rare", 100, 7)


def test_code_tells_which_untyped_branches_are_returns(tools, app):
    after_call, jump = app.find("turn", "call.*<rare>", after=1), app.find("turn", "^jmp")
    after_library, ret = app.find("main", "call.*<clock", after=1), app.find("rare", "ret")
    main_branch = app.find("main", "ret")
    recording = app.running()
    for source, start, end, times in [(LOAD_BIAS + ret, after_call, jump, 3),
                                      (LOAD_BIAS + jump, after_call, jump, 5),
                                      (OUTSIDE, after_library, main_branch, 7),
                                      (OUTSIDE, app.find("rare"), ret, 11)]:
        recording.sample([Entry(LOAD_BIAS + end, OUTSIDE), Entry(source, LOAD_BIAS + start)],
                         times=times)
    tools.replay(recording)
    found = rows(export(tools, "bolt", app.binary))
    assert {key: counts for key, counts in found.items() if key[0] != "B"} == {
        ("f", after_call, jump): (3,), ("F", after_call, jump): (5,),
        ("f", after_library, main_branch): (7,), ("F", app.find("rare"), ret): (11,)}
    assert found["B", None, app.find("rare")] == found["B", ret, None] == (11, 0)


def test_interrupts_and_ranges_across_functions_are_left_out(tools, app):
    call, rare = app.find("turn", "call.*<rare>"), app.find("rare")
    recording = app.running()
    recording.sample(app.call_and_return("turn", "rare"))
    recording.sample([Entry(LOAD_BIAS + rare, KERNEL)], mode=Mode.KERNEL)
    recording.sample([Entry(KERNEL, LOAD_BIAS + rare, Type.SYSRET)])
    recording.sample([Entry(LOAD_BIAS + app.find("high", "ret"), OUTSIDE),
                      Entry(LOAD_BIAS + call, LOAD_BIAS + rare)], times=4)
    tools.replay(recording)
    assert "left out 4 ranges" in try_export(tools, "bolt", app.binary).stderr
    found = rows(tools.directory / "exported")
    assert [key for key in found if rare in key] == [("B", call, rare),
                                                     ("F", rare, app.find("rare", "ret"))]


def test_processes_and_files_sampled_alike_add_up_exactly(tools, app):
    both = calls(app, "rare", 30)
    both.fork(2, parent=1)
    both.sample(app.call_and_return("turn", "rare"), times=12, pid=2)
    assert merged_entries(tools, app, both, calls(app, "often", 70), calls(app, "rare", 1)) == {
        "rare": 43, "often": 70}


@pytest.mark.parametrize("times, depth, period", [(400, 2, 250), (100, 32, 1000), (25, 16, 4000)])
def test_equal_work_weighs_the_same_at_any_rate_and_depth(tools, app, times, depth, period):
    entries = merged_entries(tools, app, calls(app, "rare", 100, 2, Event(period=1000)),
                             calls(app, "often", times, depth, Event("cycles:ppp", period=period)))
    seen = 100 + times * depth / 2
    assert entries["rare"] == entries["often"] == pytest.approx(seen / 2, abs=1)


def test_windows_of_two_events_are_refused_by_name_until_one_is_chosen(tools, app):
    tools.brprof("merge", "-o", tools.profile_path, imported(tools, "a", calls(app, "rare", 3)),
                 imported(tools, "b", calls(app, "often", 5, event=Event("branch-misses"))))
    complaint = refusal(tools, "bolt", app.binary)
    assert "cannot be summed" in complaint and "on cycles" in complaint
    assert "on branch-misses" in complaint
    exported = export(tools, "bolt", app.binary, "--event", "branch-misses")
    assert bolt_entries(perf2bolt(tools, app.binary, exported)) == {"often": 5}
    assert "'instructions'" in refusal(tools, "bolt", app.binary, "--event", "instructions")


@pytest.mark.parametrize("branch_filter, name", [(Filter.CALL_STACK | Filter.USER, "callstack"),
                                                 (Filter.ANY_CALL, "any_call")])
def test_windows_without_all_branches_are_refused_by_name(tools, app, branch_filter, name):
    other = calls(app, "often", 5, event=Event(filter=branch_filter))
    tools.brprof("merge", "-o", tools.profile_path, imported(tools, "a", calls(app, "rare", 3)),
                 imported(tools, "b", other))
    complaint = refusal(tools, "llvm", app.binary)
    assert "cannot be summed" in complaint and name in complaint


def test_branches_of_another_build_are_counted_as_left_out(tools, app):
    rebuilt = app.running(identity="ab" * 20)
    rebuilt.sample(app.call_and_return("turn", "often"), times=50)
    tools.brprof("merge", "-o", tools.profile_path, imported(tools, "a", calls(app, "rare", 3)),
                 imported(tools, "b", rebuilt))
    assert "left out 100 branches of other builds" in try_export(tools, "bolt", app.binary).stderr
    assert bolt_entries(perf2bolt(tools, app.binary, tools.directory / "exported")) == {"rare": 3}


def test_thin_profile_is_written_and_called_not_enough(tools, app):
    for times, verdict in (20, "that is not enough"), (2000, "that is enough"):
        tools.replay(calls(app, "rare", times))
        log = try_export(tools, "bolt", app.binary).stderr
        assert f"used {times:,} samples with {2 * times:,} recorded branches" in log
        assert verdict in log


def test_kernel_branches_find_their_place_in_vmlinux(tools):
    path, slide = tools.directory / "vmlinux", 0x1d400000
    output_of(LLVM / "clang", "-O2", "-g", "-mcmodel=kernel", "-fno-pic", "-nostdlib", "-static",
              "-fuse-ld=lld", f"-Wl,--build-id=sha1,-e,turn,-Ttext={KERNEL:#x}",
              "-Wl,--defsym=_text=ADDR(.text)", SOURCES / "ratios.c", "-o", path)
    vmlinux = Build(path, path)
    recording = Recording()
    recording.map(KERNEL + slide, 0x10000, "[kernel.kallsyms]_text", offset=KERNEL + slide, pid=-1,
                  build_id=build_id(path))
    for callee, times in ("rare", 30), ("often", 70):
        moved = [Entry(entry.source - LOAD_BIAS + slide, entry.target - LOAD_BIAS + slide)
                 for entry in vmlinux.call_and_return("turn", callee)]
        recording.sample(moved, ip=moved[0].target, mode=Mode.KERNEL, times=times)
    tools.replay(recording)

    entries = llvm_entries(profgen(tools, path, export(tools, "llvm", path)))
    assert (entries["rare"], entries["often"]) == (30, 70)
    assert rows(export(tools, "bolt", path))["F", vmlinux.find("rare"),
                                             vmlinux.find("rare", "ret")] == (30,)
    assert re.search(r"often \(\)\n\{.*?\[count: (\d+)\]",
                     gcc_dump(tools, export(tools, "gcc", path), "ipa-afdo"), re.S)[1] == "70"
