# SPDX-License-Identifier: BSD-2-Clause
"""The unwinder under Debian's kernels, whose verifiers and structures differ from newer ones."""

import json
from pathlib import Path

import pytest

from harness import unwind
from harness.guests.script import Branch, Sample
from harness.paths import CHECKOUT, PROGRAMS
from harness.workloads import compile_c, output_of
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
def test_hardware_samples_are_unwound_only_as_far_as_an_nmi_has_time(guest, pmu, limits, subject):
    whole = f"spin {'descend ' * 100}{unwind.START}"
    played = [Sample(0, [Branch(0x1010, 0x1000)])]

    def allow(rate, share_taken):
        """Sample on, as if handlers had been taking this share of what the rate allows them."""
        pmu.stop()
        limits.set(rate=100, percent=99)
        pmu.report_handler_time(int(share_taken * 10**9 / rate / 4))
        limits.set(rate=rate, percent=25)
        pmu.play(played, comm="subject")

    def stacks():
        return set(unwind.paths_to(daemon.profile(), subject))

    process = guest.start(["nice", "-n", 19, subject, "descend", UNTIL_KILLED, 100])
    limits.set(rate=100, percent=25)
    daemon = Served(guest, "--source", "hardware", "-F", "29", "--pid", str(process.pid))
    assert {event.exclude_callchain_user for event in pmu.events()} == {1}

    allow(rate=100, share_taken=0.95)
    pmu.wait_until(lambda: unwind.lost(daemon.status(), "stacks_cut_time") >= 10)
    assert pmu.wait_until(stacks) == {f"spin {unwind.CUT}"}
    daemon.process.wait_for_output("lower kernel.perf_event_max_sample_rate")

    # An emulator gets through only some of a hundred frames in the 300 us that this leaves.
    allow(rate=100000, share_taken=0)
    pmu.wait_until(lambda: any(path.endswith(f"descend {unwind.CUT}") for path in stacks()))

    allow(rate=100, share_taken=0.5)
    pmu.wait_until(lambda: whole in stacks())
    daemon.stop()


def test_kernel_tolerates_what_the_nmi_budget_allows_and_lowers_the_rate_where_it_predicts(
        guest, pmu, limits, tmp_path):
    rate, percent = 100000, 25
    allowance = 10**9 // rate * percent // 100

    # The kernel's sum loses a 128th at each handler, rounded down, so it falls no lower than 127.
    limits.set(rate=100, percent=99)
    pmu.report_handler_time(1000)
    pmu.report_handler_time(0)
    model = compile_c(PROGRAMS / "nmi_handlers.c", tmp_path / "model", f"-I{CHECKOUT}/include")
    allowed, at_limit, over_limit = output_of(model, str(allowance), "127").splitlines()

    limits.set(rate=rate, percent=percent)
    pmu.report_handlers(allowed.split() + at_limit.split())
    assert limits.rate() == rate
    pmu.report_handlers(over_limit.split())
    assert limits.rate() < rate
