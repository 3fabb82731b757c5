# SPDX-License-Identifier: BSD-2-Clause
"""The unwinder under Debian's kernels, whose verifiers and structures differ from newer ones."""

import json
import shlex
import signal
from pathlib import Path

import pytest

from harness import unwind
from harness.guests.pmu import ENTRY_STAGES
from harness.guests.script import Branch, Sample
from .served import BRPROF, START_TIMEOUT, Served

PROFILE = Path("/tmp/unwind.brprof")
LAYERS = Path("/tmp/unwind-layers")
UNTIL_KILLED = 600000
REAL_STACK = [Sample(0, [Branch(0x1010, 0x1000)])]


@pytest.fixture
def subject(guest):
    return unwind.build(guest.shared / "subject")


def exported(guest):
    return json.loads(guest.check([BRPROF, "export", "--format", "json", "-i", PROFILE]))


def record(source, *command, frequency=199):
    return [BRPROF, "record", "--source", source, "-F", frequency, "-o", PROFILE, "--", *command]


def record_in_nmis(guest, pmu, samples, *command):
    """The samples begin when the command is past its start-up. Its input never ends."""
    name = Path(command[0]).name
    words = map(str, record("hardware", *command, frequency=50))
    recorder = guest.start(f"exec {shlex.join(words)} </dev/urandom >/dev/null")
    recorder.wait_for_output("sampling with", START_TIMEOUT)
    guest.check(f"""
        until child=$(pgrep -x -P {recorder.pid} {name}) &&
              [ $(cut -d ' ' -f 14 /proc/$child/stat) -ge 50 ]; do sleep 0.2; done""")
    pmu.play(REAL_STACK, comm=name, limit=samples)
    pmu.wait_for_samples(samples, START_TIMEOUT)
    recorder.signal(signal.SIGTERM)
    assert recorder.wait(START_TIMEOUT).status == 128 + signal.SIGTERM
    return exported(guest)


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
    # The programs stay open, but a worker's pipe may close between the listing and the reading.
    counts = guest.check(f"cat /proc/{recorder.pid}/fdinfo/* | sed -n 's/^verified_insns://p'")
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


@pytest.mark.any_kernel("6.12")
def test_99_percent_of_gzips_stacks_are_whole_in_nmis(guest, pmu, limits):
    """The settings are the kernel's defaults, under which it lowers its limit on the rate."""
    limits.set(rate=100000, percent=25)
    document = record_in_nmis(guest, pmu, 300, "gzip")

    whole = sum(stack["samples"] for stack in unwind.stacks_of(document)
                if not stack.get("truncated") and
                "__libc_start_main" in stack["frames"][-2].get("symbol", ""))
    print(f"{whole} of {document['totals']['samples']} whole; the limit is now {limits.rate()}")
    assert whole >= 0.99 * 300 and unwind.lost(document, "stacks_cut_time") == 0
    assert limits.rate() < 100000


@pytest.mark.any_kernel("6.1")
def test_an_nmi_in_a_system_calls_entry_takes_no_register_of_an_older_one(guest, pmu, subject):
    """In two stages the kernel has left the thread's stack, and has yet to push its pointer."""
    pmu.interrupt_system_call_entry()
    document = record_in_nmis(guest, pmu, 2 * ENTRY_STAGES, subject, "realigned", UNTIL_KILLED)

    assert unwind.paths_to(document, subject) == {
        unwind.SCENES["realigned"]: 2 * (ENTRY_STAGES - 2), f"spin {unwind.CUT}": 2 * 2}


@pytest.mark.any_kernel("6.1")
def test_a_deep_stack_is_cut_when_its_time_in_an_nmi_is_up(guest, pmu, subject):
    """An emulator is too slow for a hundred frames, at least while it still translates the code."""
    process = guest.start(["nice", "-n", 19, subject, "descend", UNTIL_KILLED, 100])
    pmu.play(REAL_STACK, comm="subject")
    daemon = Served(guest, "--source", "hardware", "-F", "29", "--pid", str(process.pid))
    assert {event.exclude_callchain_user for event in pmu.events()} == {1}

    pmu.wait_until(lambda: unwind.lost(daemon.status(), "stacks_cut_time"))
    pmu.wait_until(lambda: any(path.endswith(f"descend {unwind.CUT}")
                               for path in unwind.paths_to(daemon.profile(), subject)))
    daemon.stop()
