# SPDX-License-Identifier: BSD-2-Clause
"""Each kind of frame, and each reason for which a stack stops, against the subject's source."""

import re

import pytest

from harness.unwind import (SCENES, SOURCES, START, build, lost, paths, paths_to, stacks_of,
                            user_frames)

MAX_FRAMES = 128
# Besides `descend`: spin, main, two in the C library, and _start.
OTHER_FRAMES = 5

PLT_ENTRY_SIZE = 16
JUMP_THROUGH_SLOT = b"\xff\x25"
JUMP_TO_SELF = b"\xeb\xfe"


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


def hold_in_plt(tools, program):
    """Makes the jump of the PLT entry that call_library calls an endless loop; gives its offset.

    Some CPUs take hardly any interrupt at that one instruction.
    """
    listing = tools.check("objdump", "-F", "--disassemble=call_library", program).stdout
    (entry,) = re.findall(r"call .*\(File Offset: (\w+)\)", listing)
    code = bytearray(program.read_bytes())
    jump = code.index(JUMP_THROUGH_SLOT, int(entry, 16), int(entry, 16) + PLT_ENTRY_SIZE)
    code[jump:jump + len(JUMP_TO_SELF)] = JUMP_TO_SELF
    program.write_bytes(code)
    return jump


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_a_plt_entry_leads_to_its_caller(tools, linker):
    program = build(tools.directory / "subject", f"-fuse-ld={linker}", "-Wl,-z,now")
    held = str(program), hex(hold_in_plt(tools, program))

    found = paths(play(tools, program, "call_library"), program,
                  lambda leaf: (leaf.get("file"), leaf.get("offset")) == held)
    assert {path.partition(" ")[2] for path in found} == {f"call_library {START}"}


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
    ("on_device", "on_other_stack", "stacks_cut_device"),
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
                "-fno-stack-protector", SOURCES / "chained.c", "-o", program)
    assert "FDE" not in tools.check("readelf", "--debug-dump=frames", program).stdout

    tools.try_brprof("record", "--source", "stacks", "-o", tools.profile_path, "--", program)
    assert set(paths_to(tools.export().json, program, "inner")) == {"inner middle outer _start"}
