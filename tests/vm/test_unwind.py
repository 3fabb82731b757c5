# SPDX-License-Identifier: BSD-2-Clause
"""The unwinder under Debian's kernels, whose verifiers and structures differ from newer ones."""

import json
import os
import sys
from pathlib import Path

import pytest

from guests.script import Branch, Sample

sys.path.append(str(Path(__file__).parents[1] / "unwind"))
import subjects  # noqa: E402

BRPROF = Path(os.environ.get("BRPROF_BUILD", Path(__file__).parents[2] / "build")) / "brprof"
SHARE = Path("/proc/sys/kernel/perf_cpu_time_max_percent")
PROFILE = Path("/tmp/unwind.brprof")
LAYERS = Path("/tmp/unwind-layers")
UNTIL_KILLED = 600000


@pytest.fixture
def subject(guest):
    return subjects.build(guest.shared / "subject")


def exported(guest):
    return json.loads(guest.check([BRPROF, "export", "--format", "json", "-i", PROFILE]))


def record(source, *command):
    return [BRPROF, "record", "--source", source, "-F", 199, "-o", PROFILE, "--", *command]


@pytest.fixture
def on_overlay(guest, subject):
    """BPF sees the inode below an overlay, and user space the one above."""
    guest.check(f"mkdir -p {LAYERS} && mount -t tmpfs none {LAYERS} && cd {LAYERS} && "
                f"mkdir lower upper work merged && cp {subject} lower && "
                f"mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=work merged")
    yield LAYERS / "merged" / subject.name
    guest.check(["umount", "--recursive", "--lazy", LAYERS])


def test_look_ahead_has_whole_stacks_within_half_the_verifiers_limit(guest, on_overlay):
    recorder = guest.start(record("lookahead", on_overlay, "call_kernel", UNTIL_KILLED))
    recorder.wait_for_output("sampling with")
    counts = guest.check(f"sed -n 's/^verified_insns://p' /proc/{recorder.pid}/fdinfo/*")
    guest.check(f"""
        until child=$(pgrep -x -P {recorder.pid} subject) &&
              [ $(cut -d ' ' -f 15 /proc/$child/stat) -ge 30 ]; do sleep 0.2; done
        kill -PROF $child""")
    assert recorder.wait().status == 0

    verified = max(map(int, counts.split()))
    print(f"verified {verified} instructions")
    assert verified < 500000
    found = subjects.paths(exported(guest), on_overlay, lambda leaf: True)
    assert found.most_common(1)[0][0] == f"call_kernel {subjects.START}"


@pytest.mark.kernels("6.12")
def test_hardware_samples_are_unwound_only_as_far_as_an_nmi_has_time(guest, pmu, subject):
    pmu.play([Sample(0, [Branch(0x1010, 0x1000)])], comm="subject")
    command = record("hardware", subject, "descend", 300, 100)
    guest.check(command)
    assert set(subjects.paths_to(exported(guest), subject)) == {
        f"spin {'descend ' * 100}{subjects.START}"}

    # No emulator gets through a hundred frames in the time that this leaves.
    guest.write(SHARE, "25")
    try:
        guest.check(command)
    finally:
        guest.write(SHARE, "0")
    assert subjects.lost(exported(guest), "stacks_cut_time") > 0
