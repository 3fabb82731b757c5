# SPDX-License-Identifier: BSD-2-Clause
"""A recorded sample finds its process, and each address its file, offset and name."""

import random
import shutil

from harness.profile import address
from harness.recording import KERNEL, PID, Context, Entry, Mode, Recording, running_app
from harness.workloads import build_id, file_offsets

LOOP = [Entry(0x2100, 0x2000)]


def files_of(process):
    return {edge["from"].get("file"): edge["count"] for edge in process["edges"]}


def test_place_has_its_file_build_id_and_offset_in_that_file(tools):
    recording = Recording()
    recording.map(0x7000, 0x1000, "/nowhere/lib.so", offset=0x3000, build_id="0123456789abcdef")
    recording.sample([Entry(0x7010, 0x8000)])
    [edge] = tools.replay(recording).all("edges")
    assert edge["from"] == {"address": "0x7010", "file": "/nowhere/lib.so", "offset": "0x3010",
                            "build_id": "0123456789abcdef", "context": "user"}
    assert edge["to"] == {"address": "0x8000", "context": "user"}


def test_file_with_another_build_id_gives_no_names(tools, spin):
    ip = 0x400000 + file_offsets(spin, "count").start
    recording = Recording()
    for pid, identity in (1, build_id(spin)), (2, "ab" * 20):
        recording.map(0x400000, 0x10000, str(spin), pid=pid, build_id=identity)
        recording.sample(ip=ip, pid=pid)
    profile = tools.replay(recording)
    assert profile.process(pid=1)["stacks"][0]["frames"][0]["symbol"] == "count"
    assert "symbol" not in profile.process(pid=2)["stacks"][0]["frames"][0]


def test_profile_keeps_its_names_when_the_binary_is_gone(tools, spin):
    program = shutil.copy(spin, tools.directory / "brief")
    recording = Recording()
    recording.map(0x400000, 0x10000, str(program), build_id=build_id(spin))
    recording.sample(ip=0x400000 + file_offsets(spin, "count").start)
    tools.replay(recording)
    program.unlink()
    assert tools.export().samples_in("count") == 1


def replaced_code():
    recording = running_app()
    recording.sample(LOOP, times=2)
    recording.map(0x2000, 0x1000, "/nowhere/plugin.so")
    recording.sample(LOOP, times=3)
    recording.map(0x2000, 0x1000, "/nowhere/app", offset=0x1000)
    recording.sample(LOOP, times=5)
    return recording


def counts_by_file(profile):
    counts = {}
    for edge in profile.all("edges"):
        counts[edge["from"]["file"]] = counts.get(edge["from"]["file"], 0) + edge["count"]
    return counts


def test_code_mapped_over_other_code_splits_the_counts_at_that_moment(tools):
    assert counts_by_file(tools.replay(replaced_code())) == {
        "/nowhere/app": 7, "/nowhere/plugin.so": 3}


def test_order_in_time_decides_and_not_order_in_the_file(tools):
    recording = replaced_code()
    random.Random(1).shuffle(recording.records)
    assert counts_by_file(tools.replay(recording)) == {"/nowhere/app": 7, "/nowhere/plugin.so": 3}


def test_exec_begins_a_new_process_with_none_of_the_old_mappings(tools):
    recording = running_app()
    recording.sample(LOOP, times=2)
    recording.exec("next")
    recording.sample(LOOP, times=3)
    profile = tools.replay(recording)
    assert files_of(profile.process(pid=PID, comm="app")) == {"/nowhere/app": 2}
    assert files_of(profile.process(pid=PID, comm="next")) == {None: 3}


def test_rename_does_not_begin_a_new_process(tools):
    recording = running_app()
    recording.sample(LOOP)
    recording.rename("worker")
    recording.sample(LOOP)
    profile = tools.replay(recording)
    before, after = profile.process(comm="app"), profile.process(comm="worker")
    assert files_of(before) == files_of(after) == {"/nowhere/app": 1}
    assert before["exec_generation"] == after["exec_generation"]


def test_child_inherits_the_mappings_of_its_fork_and_no_later_ones(tools):
    recording = running_app()
    recording.fork(7)
    recording.map(0x2000, 0x1000, "/nowhere/plugin.so")
    recording.sample(LOOP, pid=7)
    recording.sample(LOOP)
    profile = tools.replay(recording)
    assert files_of(profile.process(pid=7, comm="app")) == {"/nowhere/app": 1}
    assert files_of(profile.process(pid=PID)) == {"/nowhere/plugin.so": 1}


def test_reused_pid_is_another_process(tools):
    recording = running_app()
    for times in 2, 3:
        recording.fork(7)
        recording.sample(LOOP, pid=7, times=times)
        recording.exit(7)
    processes = tools.replay(recording).processes
    assert sorted((process["pid"], process["totals"]["samples"]) for process in processes) == [
        (7, 2), (7, 3)]


def test_pid_0_is_a_process_too(tools):
    recording = running_app()
    recording.sample([Entry(KERNEL + 8, KERNEL)], ip=KERNEL, pid=0, mode=Mode.KERNEL)
    recording.sample(LOOP)
    tools.replay(recording)
    assert tools.export("--pid", 0).counts("edges") == {(KERNEL + 8, KERNEL): 1}


def test_frames_of_each_context_are_kept_apart(tools):
    recording = running_app()
    recording.sample(mode=Mode.HYPERVISOR, chain=[
        Context.HYPERVISOR, 0x2000, Context.KERNEL, KERNEL, KERNEL + 9, Context.USER, 0x2000])
    recording.sample(mode=Mode.GUEST_KERNEL, chain=[
        Context.GUEST_KERNEL, KERNEL, Context.GUEST_USER, 0x2000])
    stacks = tools.replay(recording).all("stacks")
    assert sorted([(address(place), place["context"], place.get("file"))
                   for place in stack["frames"]] for stack in stacks) == [
        [(0x2000, "hypervisor", None), (KERNEL, "kernel", None), (KERNEL + 9, "kernel", None),
         (0x2000, "user", "/nowhere/app")],
        [(KERNEL, "guest_kernel", None), (0x2000, "guest_user", None)]]


def test_guests_branches_are_not_named_by_the_hosts_mappings(tools):
    recording = running_app()
    recording.sample(LOOP, ip=0x2000, mode=Mode.GUEST_USER)
    recording.sample(LOOP, ip=0x2000)
    edges = tools.replay(recording).all("edges")
    assert {(edge["from"]["context"], edge["from"].get("file")) for edge in edges} == {
        ("guest_user", None), ("user", "/nowhere/app")}


def test_sample_with_no_call_chain_has_its_address_as_its_stack(tools):
    recording = running_app()
    recording.sample(ip=0x2345, times=2)
    assert tools.replay(recording).stacks() == {(0x2345,): 2}


def test_stacks_that_differ_only_in_order_or_depth_stay_apart(tools):
    chains = [(0x2000, 0x3000), (0x3000, 0x2000), (0x2000, 0x3000, 0x3000), (0x2000, 0x3000, 0),
              tuple(range(0x2000, 0x2000 + 127))]
    recording = running_app()
    for times, chain in enumerate(chains, 1):
        recording.sample(chain=[Context.USER, *chain], times=times)
    assert tools.replay(recording).stacks() == {
        chain: times for times, chain in enumerate(chains, 1)}


def test_stack_that_is_too_deep_keeps_its_innermost_frames_and_says_so(tools):
    chain = tuple(range(0x2000, 0x2000 + 1000))
    recording = running_app()
    recording.sample(chain=[Context.USER, *chain])
    profile = tools.replay(recording)
    [frames] = profile.stacks()
    assert len(frames) >= 127 and frames == chain[:len(frames)]
    assert profile.all("stacks")[0]["truncated"] is True
