# SPDX-License-Identifier: BSD-2-Clause
"""import unwinds the copies of stacks that perf record --call-graph dwarf takes."""

import re
import shutil
from collections import Counter

import pytest

from harness.unwind import CUT, SCENES, lost, paths_to, stacks_of, user_frames


def perf_record(tools, *command, size=16384, event="cpu-clock:u"):
    tools.run("perf", "record", "--no-buildid-cache", "--no-bpf-event", "-e", event, "-F", 499,
              "--call-graph", f"dwarf,{size}", "-o", "perf.data", "--", *command)
    return tools.directory / "perf.data"


@pytest.mark.parametrize("scene", ["twenty", "realigned", "never_returning", "threaded",
                                   "undescribed", "generated"])
def test_every_sample_has_the_frames_of_the_source(tools, subject, scene):
    profile = tools.replay(perf_record(tools, subject, scene, 40))
    assert set(paths_to(profile.json, subject)) == {SCENES[scene]}


def test_signal_frame_leads_to_the_interrupted_code_whose_own_stack_was_not_copied(tools, subject):
    profile = tools.replay(perf_record(tools, subject, "signalled", 40))
    assert set(paths_to(profile.json, subject)) == {f"spin handle trap_at_entry {CUT}"}


def test_frames_are_those_that_perf_finds_also_under_the_kernels(tools):
    """dd is mostly in system calls. perf gives offsets in files, and return addresses less 1."""
    path = perf_record(tools, "dd", "if=/dev/zero", "of=/dev/null", "bs=64", "count=400000",
                       event="cpu-clock")
    script = tools.check("perf", "script", "--no-inline", "-F", "ip,dso", "-i", path).stdout
    expected = Counter(tuple(int(offset, 16) for offset in re.findall(r"(\w+) \(/", sample))
                       for sample in script.strip().split("\n\n"))

    profile = tools.replay(path)
    found = Counter()
    for stack in stacks_of(profile.json):
        found[tuple(int(frame.get("offset", "0"), 16) - (depth > 0)
                    for depth, frame in enumerate(user_frames(stack)))] += stack["samples"]
    assert (found & expected).total() >= 0.9 * expected.total() > 0
    assert any(len(stack["frames"]) > len(user_frames(stack)) > 3
               for stack in stacks_of(profile.json))


def test_stack_beyond_the_copy_is_marked_counted_and_explained(tools, subject):
    profile = tools.replay(perf_record(tools, subject, "twenty", 40, size=64))
    found = paths_to(profile.json, subject)
    assert found and all(SCENES["twenty"].startswith(path.removesuffix(CUT)) for path in found)
    assert lost(profile.json, "stacks_cut_unreadable") >= found.total()
    assert "--call-graph dwarf,65528" in profile.log


def test_file_that_was_replaced_is_not_used_and_is_named(tools, subject):
    program = shutil.copy(subject, tools.directory / "program")
    path = perf_record(tools, program, "twenty", 40)
    shutil.copy("/bin/true", program)
    profile = tools.replay(path)
    inside = [stack for stack in stacks_of(profile.json)
              if stack["frames"][0].get("file") == str(program)]
    assert inside and all(len(stack["frames"]) == 1 and stack["truncated"] for stack in inside)
    assert lost(profile.json, "stacks_cut_no_table") and f"{program}: it is not" in profile.log
