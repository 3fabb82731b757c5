# SPDX-License-Identifier: BSD-2-Clause
"""Real recordings import with the registers and frames that `perf report -D` shows."""

import re
from collections import Counter, defaultdict
from functools import reduce
from operator import and_, or_

from harness.profile import address
from harness.recording import Context

KERNEL_START = 2**63
PMU_REGISTER = re.compile(r"^\.\.\.\. (mmcr\w|si[ae]r\d?|sdar|pmc\d) +0x(\w+)$", re.MULTILINE)


def dumped_samples(tools, recording):
    dump = tools.check("perf", "report", "-D", "--force", "-i", recording).stdout
    return [text.split(" ... thread:")[0] for text in dump.split("PERF_RECORD_SAMPLE(")[1:]]


def chain(sample, title):
    """The frames under this title, without the markers."""
    match = re.search(rf"\.\.\. {title}: nr:\d+\n((?:\.\.\.\.\. .*\n)*)", sample)
    words = [int(line.split()[2], 16) for line in match[1].splitlines()] if match else []
    return [word for word in words if word < min(Context)]


def test_power_registers_are_summarized_by_sampled_instruction(tools, recordings):
    recording = recordings / "power10-bhrb-regs.data"
    seen = defaultdict(list)
    for sample in dumped_samples(tools, recording):
        for name, value in PMU_REGISTER.findall(sample):
            seen[chain(sample, "FP chain")[0], name].append(int(value, 16))
    assert len({name for _, name in seen}) == 16

    profile = tools.replay(recording)
    assert {(address(row["at"]), name): summary for row in profile.all("registers")
            for name, summary in row.items() if name != "at"} == {
        key: {"samples": len(values), "min": hex(min(values)), "max": hex(max(values)),
              "ever_set": hex(reduce(or_, values)), "always_set": hex(reduce(and_, values))}
        for key, values in seen.items()}

    report = tools.brprof("report", "-i", tools.profile_path, "--view", "registers").stdout
    assert "pmc5=0x80000000" in report and "siar=" not in report


def test_power_stacks_lose_the_markers_in_their_middle(tools, recordings):
    recording = recordings / "power10-bhrb-regs.data"
    assert tools.replay(recording).stacks() == Counter(
        tuple(chain(sample, "FP chain")) for sample in dumped_samples(tools, recording))


def stack_from_calls(sample):
    """Where perf begins with the entry of the innermost function, brprof has the user address."""
    frames = chain(sample, "FP chain")
    kernel_depth = sum(frame >= KERNEL_START for frame in frames)
    return tuple(frames[:kernel_depth + 1] + chain(sample, "branch callstack")[1:])


def test_lbr_call_stacks_have_the_call_sites_as_frames(tools, recordings):
    recording = recordings / "cfl-lbr-callstack.data"
    expected = Counter(map(stack_from_calls, dumped_samples(tools, recording)))
    assert sum(expected.values()) == 29

    profile = tools.replay(recording)
    assert profile.json["mode"] == "callstack"
    assert profile.stacks() == expected
