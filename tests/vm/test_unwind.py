# SPDX-License-Identifier: BSD-2-Clause
"""The unwinder under Debian's kernels, whose verifiers and structures differ from newer ones."""

import json
from pathlib import Path

import pytest

from harness import unwind
from harness.guests.script import Branch, Sample
from .served import BRPROF, Served

PROFILE = Path("/tmp/unwind.brprof")
LAYERS = Path("/tmp/unwind-layers")
UNTIL_KILLED = 600000


@pytest.fixture
def subject(guest):
    return unwind.build(guest.shared / "subject")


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
    found = unwind.paths(exported(guest), on_overlay, lambda leaf: True)
    assert found.most_common(1)[0][0] == f"call_kernel {unwind.START}"


@pytest.mark.any_kernel("6.1")
def test_a_deep_stack_is_cut_when_its_time_in_an_nmi_is_up(guest, pmu, subject):
    """An emulator is too slow for a hundred frames, at least while it still translates the code."""
    process = guest.start(["nice", "-n", 19, subject, "descend", UNTIL_KILLED, 100])
    pmu.play([Sample(0, [Branch(0x1010, 0x1000)])], comm="subject")
    daemon = Served(guest, "--source", "hardware", "-F", "29", "--pid", str(process.pid))
    assert {event.exclude_callchain_user for event in pmu.events()} == {1}

    pmu.wait_until(lambda: unwind.lost(daemon.status(), "stacks_cut_time"))
    pmu.wait_until(lambda: any(path.endswith(f"descend {unwind.CUT}")
                               for path in unwind.paths_to(daemon.profile(), subject)))
    daemon.stop()
