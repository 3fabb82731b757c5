# SPDX-License-Identifier: BSD-2-Clause
"""Each vendor's driver gets what it takes, and what it lacks is refused with a way out."""

import signal

import pytest

from harness.guests.script import Branch, BranchType, Sample
from .scripted import (ANY, ARENA as A, CYCLES, FREQUENCY, KERNEL, KERNEL_BIT, ROUNDS,
                       TYPE_HARDWARE, TYPE_RAW, TYPE_SAVE, USER_BIT, finish_recording,
                       install_subject, record_script, refusal, start_recording)

EVERYTHING = ANY | USER_BIT | KERNEL_BIT
RIGHT, WRONG = (A + 0x40, A + 0x10), (A + 0x80, A + 0x20)
SCRIPT = [Sample(A + 0x18, [
    Branch(*RIGHT, mispredicted=True, cycles=5, type=BranchType.COND, spec=3),
    Branch(*WRONG, predicted=True, cycles=5, type=BranchType.COND, spec=1),
])]
FIELDS = "count type mispredicted cycles".split()


def settings(profile):
    [setting] = {(event.type, event.config, event.frequency, event.precise_ip,
                  event.branch_sample_type) for event in profile.events}
    return setting


@pytest.mark.any_kernel("6.1")
def test_brs_gets_its_one_event_with_a_prime_period_and_no_flags(guest, pmu):
    pmu.act_as("amd-brs")
    profile = record_script(guest, pmu, SCRIPT)

    assert settings(profile) == (TYPE_RAW, 0xc4, 0, 0, EVERYTHING)
    assert profile.events[0].period == profile.window["period"] == 8000009
    assert profile.window["depth"] == 16
    assert profile.table("edges", *FIELDS) == {RIGHT: {"count": ROUNDS}, WRONG: {"count": ROUNDS}}


@pytest.mark.any_kernel("6.12")
def test_lbr_v2_drops_the_wrong_path_and_reports_no_cycles(guest, pmu):
    pmu.act_as("amd-lbr-v2")
    profile = record_script(guest, pmu, SCRIPT)

    assert settings(profile) == (TYPE_HARDWARE, CYCLES, 0, 0, EVERYTHING | TYPE_SAVE)
    assert profile.window["frequency"] == FREQUENCY
    assert profile.table("edges", *FIELDS) == {
        RIGHT: {"count": ROUNDS, "type": "conditional", "mispredicted": ROUNDS}}
    assert profile.totals["dropped"] == {"wrong_path": ROUNDS}


@pytest.mark.any_kernel("6.1")
def test_lbr_v2_without_freeze_gives_user_branches_once_and_still_samples_the_kernel(guest, pmu):
    pmu.act_as("amd-lbr-v2-no-freeze")
    loop = Branch(*RIGHT, type=BranchType.COND, spec=3)
    system_call = Branch(A + 0x20, KERNEL, type=BranchType.SYSCALL, spec=3)
    profile = record_script(guest, pmu, [
        Sample(A + 0x18, [loop]),
        Sample(KERNEL + 8, [system_call, loop], kernel_frames=[KERNEL + 8],
               user_frames=[A + 0x22])])

    assert profile.counts("edges") == {RIGHT: ROUNDS}
    assert profile.totals["dropped"] == {"duplicate": ROUNDS}
    assert profile.stacks() == {(A + 0x18,): ROUNDS, (KERNEL + 8, A + 0x22): ROUNDS}
    assert "user space only" in refusal(guest, "--source", "hardware", "--kernel")


REFUSALS = {
    "6.1": [
        ("intel-arch-lbr", "--counters branch-misses", "Linux 6.8", "try --event branch-misses"),
        ("amd-lbr-v2", "--at kprobe:schedule", "Linux 6.10", "--callers all"),
    ],
    "6.12": [
        ("absent", "--source hardware", "counters are not available", "try --source lookahead"),
        ("no-branches", "--source hardware", "no branch records", "try --source lookahead"),
        ("amd-brs", "--source hardware -e cycles", "AMD BRS refuses", "--event taken-branches"),
        ("amd-brs", "--filter cond", "AMD BRS refuses", "--filter any"),
        ("amd-brs", "--at kprobe:schedule", "Intel's LBR or AMD's LbrExtV2", "--callers all"),
        ("amd-lbr-v2", "--filter in_tx", "AMD LbrExtV2 refuses", "--filter any"),
        ("amd-lbr-v2", "--source callstack", "Intel CPU, Haswell or later", "try --source stacks"),
        ("intel-lbr", "--counters branch-misses", "Linux 6.8", "try --event branch-misses"),
        ("intel-lbr", "--source hardware -e nonsense", "no event 'nonsense'", "try cycles"),
        ("intel-lbr", "--at kprobe:nonsense", "no function called nonsense", "/proc/kallsyms"),
        ("intel-lbr", "--at kprobe:schedule --returns 0", "returns nothing", "--returns"),
        ("intel-arch-lbr", "--counters r1,r2,r3,r4,r5", "--counters takes", "at most 4"),
        ("intel-arch-lbr", "--counters r10000c0", "refuses to log r10000c0", "no other modifier"),
    ],
}


def test_refusal_names_what_is_missing_and_what_works(guest, pmu, kernel):
    for vendor, options, missing, instead in REFUSALS[kernel]:
        pmu.act_as(vendor)
        message = refusal(guest, *options.split())
        assert missing in message and instead in message, (vendor, options)


@pytest.mark.any_kernel("6.1")
def test_empty_records_fall_back_to_look_ahead_on_the_event_with_a_warning(guest, pmu):
    pmu.act_as("silent")
    pmu.play([Sample(0)])
    recorder = start_recording(guest, "--event", "instructions", "-F", str(FREQUENCY),
                               "--trace-every", "1", "--", install_subject(guest))
    recorder.wait_for_output("spinning")
    pmu.play([Sample(0)], comm="subject")
    pmu.wait_for_samples(20)
    recorder.signal(signal.SIGTERM)
    profile = finish_recording(guest, recorder)

    assert (profile.json["source"], profile.window["event"]) == ("lookahead", "instructions")
    assert "not hardware: the event opens, but its samples have no branch" in profile.log
    assert profile.window["reason"] in profile.log
    assert "lower kernel.perf_event_max_sample_rate" in profile.log
    assert {"often", "seldom"} <= {edge["to"].get("symbol") for edge in profile.all("edges")}
