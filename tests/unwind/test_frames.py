# SPDX-License-Identifier: BSD-2-Clause
"""Each kind of frame, and each reason for which a stack stops, against the subject's source."""

import re

import pytest

from subjects import CUT, HERE, SCENES, START, build, lost, paths, paths_to, stacks_of, user_frames

MAX_FRAMES = 128
# Besides `descend`: spin, main, two in the C library, and _start.
OTHER_FRAMES = 5


def play(tools, program, scene, *number, milliseconds=100):
    return tools.record("--source", "stacks", "--", program, scene, milliseconds, *number).json


@pytest.mark.parametrize("scene", SCENES)
def test_every_sample_has_the_frames_of_the_source(tools, subject, scene):
    assert set(paths_to(play(tools, subject, scene), subject)) == {SCENES[scene]}


@pytest.mark.parametrize("flags", ["-static", "-no-pie", "-fuse-ld=lld", "-fuse-ld=mold",
                                   "-fno-omit-frame-pointer",
                                   "-fno-omit-frame-pointer -fno-asynchronous-unwind-tables"])
def test_any_way_of_building_gives_the_same_frames(tools, flags):
    program = build(tools.directory / "subject", *flags.split())
    found = paths_to(play(tools, program, "twenty"), program)
    assert {re.sub(r"__libc_\w+ ", "", path) for path in found} == {SCENES["twenty"]}


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_a_plt_entry_leads_to_its_caller(tools, linker):
    program = build(tools.directory / "subject", f"-fuse-ld={linker}", "-Wl,-z,now")
    plts = [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in re.findall(
        r" \.plt\S* +PROGBITS +\w+ (\w+) (\w+)", tools.check("readelf", "-SW", program).stdout)]

    def in_plt(leaf):
        return leaf.get("file") == str(program) and any(
            int(leaf["offset"], 16) in plt for plt in plts)

    found = paths(play(tools, program, "call_library", milliseconds=400), program, in_plt)
    assert found.most_common(1)[0][0].partition(" ")[2] == f"call_library {START}"
    assert not any(CUT in path for path in found)


def test_the_vdso_leads_to_its_caller(tools, subject):
    found = paths(play(tools, subject, "call_vdso"), subject,
                  lambda leaf: leaf.get("file") == "[vdso]")
    assert set(found) == {f"call_vdso {START}"}


def test_a_sample_in_a_system_call_has_both_stacks(tools, subject):
    document = play(tools, subject, "call_kernel")
    in_kernel = [stack for stack in stacks_of(document)
                 if any(frame.get("symbol") == "read_zero" for frame in stack["frames"])]
    found = paths({"processes": [{"stacks": in_kernel}]}, subject, lambda leaf: True)
    assert set(found) == {f"call_kernel {START}"}


@pytest.mark.parametrize("frames", [MAX_FRAMES, MAX_FRAMES + 1, 1000])
def test_a_stack_is_cut_only_beyond_128_frames(tools, subject, frames):
    document = play(tools, subject, "descend", frames - OTHER_FRAMES)
    spinning = [stack for stack in stacks_of(document)
                if user_frames(stack)[0].get("symbol") == "spin"]
    assert {len(user_frames(stack)) for stack in spinning} == {MAX_FRAMES}
    assert {stack.get("truncated", False) for stack in spinning} == {frames > MAX_FRAMES}

    # The handler that ends the subject runs on top of these frames, and may be sampled too.
    assert lost(document, "stacks_cut") == sum(
        stack["samples"] for stack in stacks_of(document)
        if stack.get("truncated") and len(user_frames(stack)) == MAX_FRAMES)


@pytest.mark.parametrize("scene, leaf, reason", [
    ("unchained", "unchained", "stacks_cut_no_caller"),
    ("beyond_rules", "beyond_rules", "stacks_cut_unsupported"),
    ("off_the_stack", "off_the_stack", "stacks_cut_unreadable"),
    ("near_device", "spin", "stacks_cut_device"),
])
def test_a_stack_that_stops_is_marked_counted_and_not_padded(tools, subject, scene, leaf, reason):
    document = play(tools, subject, scene)
    stopped = [stack for stack in stacks_of(document)
               if user_frames(stack)[0].get("symbol") == leaf]
    assert {(len(user_frames(stack)), stack.get("truncated")) for stack in stopped} == {(1, True)}
    assert lost(document, reason) >= sum(stack["samples"] for stack in stopped)


def test_a_program_with_only_frame_pointers_has_whole_stacks(tools):
    program = tools.directory / "chained"
    tools.check("cc", "-O0", "-static", "-nostdlib", "-fno-asynchronous-unwind-tables",
                "-fno-stack-protector", HERE / "chained.c", "-o", program)
    assert "FDE" not in tools.check("readelf", "--debug-dump=frames", program).stdout

    tools.try_brprof("record", "--source", "stacks", "-o", tools.profile_path, "--", program)
    assert set(paths_to(tools.export().json, program, "inner")) == {"inner middle outer _start"}
