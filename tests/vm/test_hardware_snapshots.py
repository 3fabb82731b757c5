# SPDX-License-Identifier: BSD-2-Clause
"""Snapshots at real probes count the path that led there, with its callers, and nothing else.

Most records are real: the test PMU single-steps a call chain through the probe, and the truth is
what the same chain does without the probe. The other records are scripted.
"""

import math
import re
from collections import Counter

import pytest

from harness.guests.host import run_tool
from harness.guests.script import Branch, BranchType
from harness.guests.stepped import RUN_CHAIN, run_chain
from .scripted import (ANY, ARENA as A, KERNEL, KERNEL_BIT, LISTEN, ROUNDS, TYPE_SAVE, USER_BIT,
                       Profile, address, build_subject, finish_recording, install_subject, metrics,
                       start_recording)
from .served import BRPROF, START_TIMEOUT, Served

# The chain calls it once. In each round the subject calls it three times, and two calls fail.
FUNCTION = "__x64_sys_getpgid"
CHAIN = ["step_inner", "step_middle", "step_outer", "step_write"]
TRACEPOINT = "tracepoint:signal:signal_generate"
TRACING = "/sys/kernel/tracing"
CALL_SIZE, CALL_THUNK_SIZE = 5, 10
WRONG_PATH = 1

PATH = [(A + 0x90 - 0x20 * step, A + 0xa0 - 0x20 * step) for step in range(5)]
OF_THE_PROBE = [(KERNEL + 0x100 + step, KERNEL + 0x200 + step) for step in range(6)]


@pytest.fixture(autouse=True)
def intel(pmu):
    pmu.act_as("intel-lbr")


def address_of(guest, function):
    return int(guest.check(["grep", "-m1", "-w", function, "/proc/kallsyms"]).split()[0], 16)


def hold(pmu, *branches):
    """Have the hardware hold these, newest first."""
    pmu.play([], snapshot=[branch if isinstance(branch, Branch) else Branch(*branch)
                           for branch in branches])


def record(guest, *options, rounds=ROUNDS):
    return finish_recording(
        guest, start_recording(guest, *options, "--", install_subject(guest), str(rounds)))


def record_chain(guest, *options):
    return finish_recording(
        guest, start_recording(guest, "--callers", "all", *options, "--", "sh", "-c", RUN_CHAIN))


def edges_by_callers(profile):
    """Each edge with its callers, which are cut off beyond the chain."""
    counts = Counter()
    for edge in profile.all("edges"):
        for part in edge.get("by_caller", []):
            symbols = [caller.get("symbol") for caller in part["callers"]]
            inner = part["callers"][:symbols.index(CHAIN[-1]) + 1] if CHAIN[-1] in symbols else []
            counts[tuple(map(address, [edge["from"], edge["to"], *inner]))] += part["count"]
    return counts


def tally(path):
    return Counter((taken.source, taken.target, *taken.callers) for taken in path)


def after(truth, target):
    """The index that follows the first branch to this address."""
    return [taken.target for taken in truth].index(target) + 1


def kernel_stacks(profile, field):
    """The kernel frames of each stack that passes through the chain."""
    stacks = [stack["frames"][:stack["contexts"]["kernel"]] for stack in profile.all("stacks")]
    return [[frame.get(field) for frame in frames] for frames in stacks
            if CHAIN[-1] in (frame.get("symbol") for frame in frames)]


def test_function_gets_the_path_into_it_even_in_sixteen_entries(guest, pmu, kernel):
    """Zen 4 has only so many, and its lack of a freeze does not matter outside an interrupt."""
    pmu.act_as("amd-lbr-v2-no-freeze" if kernel == "6.12" else "intel-lbr")
    truth, start = run_chain(guest), address_of(guest, FUNCTION)
    end = after(truth, start)
    profile = record_chain(guest, "--at", f"kprobe:{FUNCTION}")

    room = profile.totals["branches"]  # what the probe leaves
    assert room >= (4 if kernel == "6.12" else 16)
    assert edges_by_callers(profile) == tally(truth[end - room:end])
    assert [stack[:5] for stack in kernel_stacks(profile, "symbol")] == [[FUNCTION, *CHAIN]]
    assert "approximate_samples" not in profile.totals and "kprobe, whose" not in profile.log


def test_returns_gets_the_way_through_the_function_and_its_callers(guest):
    truth, start = run_chain(guest), address_of(guest, FUNCTION)
    profile = record_chain(guest, "--at", f"kprobe:{FUNCTION}", "--returns", "<0")

    begin = after(truth, start)
    assert edges_by_callers(profile) == tally(truth[begin:after(truth, truth[begin].callers[0])])
    assert [stack[:4] for stack in kernel_stacks(profile, "symbol")] == [CHAIN]
    assert "approximate_samples" not in profile.totals and "kprobe, whose" not in profile.log


def test_tracepoint_gets_callers_and_the_stack_that_the_kernel_traces(guest):
    event = f"{TRACING}/events/signal/signal_generate"
    guest.check(f"""mountpoint -q {TRACING} || mount -t tracefs none {TRACING}
                    echo 1 > {event}/enable""")
    try:
        truth = run_chain(guest)
        trace = guest.check(f"""cd {TRACING} && echo sym-addr > trace_options &&
            echo 'stacktrace if sig == 23' > {event}/trigger && {RUN_CHAIN} && cat trace""")
    finally:
        guest.run(f"""cd {TRACING}; echo '!stacktrace' > {event}/trigger; echo 0 > {event}/enable
            echo nosym-addr > trace_options; echo > trace""")
    traced = [hex(int(frame, 16))
              for name, frame in re.findall(r"=> (\S+).*<(\w+)>", trace) if "trace" not in name]
    profile = record_chain(guest, "--at", TRACEPOINT)

    assert kernel_stacks(profile, "address") == [traced]
    end = [taken.source + CALL_SIZE for taken in truth].index(int(traced[0], 16))
    room = profile.totals["branches"]
    assert room >= 16 and edges_by_callers(profile) == tally(truth[end - room:end])
    assert "approximate_samples" not in profile.totals


@pytest.mark.any_kernel("6.1")
def test_function_that_fentry_cannot_reach_gets_a_kprobe(guest):
    """The test PMU's module has no BTF."""
    truth, start = run_chain(guest), address_of(guest, CHAIN[0])
    end = after(truth, start)
    profile = record_chain(guest, "--at", f"kprobe:{CHAIN[0]}")

    room = profile.totals["branches"]
    assert room and edges_by_callers(profile) == tally(truth[end - room:end])
    assert [stack[:4] for stack in kernel_stacks(profile, "symbol")] == [CHAIN]
    assert "so it gets a kprobe" in profile.log


@pytest.mark.any_kernel("6.12")
def test_function_that_fexit_cannot_reach_gets_a_return_probe(guest):
    truth, start = run_chain(guest), address_of(guest, CHAIN[0])
    end = after(truth, truth[after(truth, start)].callers[0])
    profile = record_chain(guest, "--at", f"kprobe:{CHAIN[0]}", "--returns", "!=0")

    room = profile.totals["branches"]
    assert room and edges_by_callers(profile) == tally(truth[end - room:end])
    assert [stack[:3] for stack in kernel_stacks(profile, "symbol")] == [CHAIN[1:]]


@pytest.mark.any_kernel("6.1")
def test_uprobe_gets_the_path_in_user_space_and_its_callers(guest, pmu):
    """The subject has no frame pointers, and the trap takes more branches than the record holds."""
    code = run_tool("objdump", "-d", "--no-show-raw-insn", build_subject()).decode()
    call = next((int(source, 16), int(target, 16))
                for source, target in re.findall(r"(\w+):\s+call\s+(\w+) <seldom>", code))
    hold(pmu, *(OF_THE_PROBE * 7), (call[1], KERNEL), Branch(*call, type=BranchType.CALL),
         *(Branch(*branch, type=BranchType.COND) for branch in PATH))
    subject = install_subject(guest)
    profile = record(guest, "--at", f"uprobe:{subject}:seldom")

    assert profile.counts("edges") == dict.fromkeys([call, *PATH], ROUNDS)
    [stack] = profile.all("stacks")
    assert [frame["symbol"] for frame in stack["frames"][:2]] == ["seldom", "main"]
    for edge in profile.all("edges"):
        assert [part["callers"] for part in edge["by_caller"]] == [stack["frames"][2:4]]


@pytest.mark.any_kernel("6.12")
def test_only_a_uprobe_needs_cap_sys_admin_and_says_so(guest):
    """These are the capabilities of the drop-in in docs/operations.md."""
    kept = "-all,+bpf,+perfmon,+checkpoint_restore,+sys_ptrace,+dac_read_search,+syslog"
    paranoid = "/proc/sys/kernel/perf_event_paranoid"
    before, subject = guest.read(paranoid), install_subject(guest)
    guest.write(paranoid, "2")
    try:
        user, kernel = (guest.run(["setpriv", "--bounding-set", kept, BRPROF, "record", "--at", at,
                                   "-o", "/tmp/unprivileged", "--", subject, "1"], START_TIMEOUT)
                        for at in (f"uprobe:{subject}:seldom", f"kprobe:{FUNCTION}"))
    finally:
        guest.write(paranoid, before)
    assert user.status == 1 and "a uprobe needs CAP_SYS_ADMIN" in user.stderr
    assert kernel.status == 0 and "wrote 3 samples" in kernel.stderr


@pytest.mark.any_kernel("6.1")
def test_path_is_counted_to_the_depth_where_counting_events_get_no_lbr(guest, pmu):
    """That is Intel's driver in Linux 6.8 to 6.11."""
    pmu.give_lbr_to_sampling_events_only()
    call = (KERNEL + 0x10, address_of(guest, FUNCTION))
    long_path = [(A + 0x400 - step, A + 0x800 - step) for step in range(20)]
    # Before the path, a tracepoint's program has returned through a thunk.
    other_probe = [Branch(KERNEL + 0x20, KERNEL + 0x30, type=BranchType.RET),
                   (address_of(guest, "bpf_trace_run2") + 0x10, KERNEL + 0x20), OF_THE_PROBE[0]]
    hold(pmu, *OF_THE_PROBE, call, *long_path, *other_probe)
    profile = record(guest, "--at", f"kprobe:{FUNCTION}", "--depth", "16")

    assert profile.json["mode"] == "snapshot"
    assert profile.counts("edges") == dict.fromkeys([call, *long_path[:15]], 3 * ROUNDS)
    assert profile.totals["lost"]["probe_entries"] == 3 * ROUNDS * len(OF_THE_PROBE + other_probe)


@pytest.mark.any_kernel("6.1")
def test_hits_are_limited_to_the_frequency_and_empty_snapshots_are_told(guest, pmu):
    hits, frequency, cpus = 500, 1, 2
    hold(pmu, *(OF_THE_PROBE * 6))
    profile = record(guest, "--at", TRACEPOINT, "-F", str(frequency), rounds=hits)

    taken, lost = profile.totals["samples"], profile.totals["lost"]
    assert 0 < taken <= frequency * cpus * (math.ceil(profile.window["duration"]) + 1)
    # The subject's exit sends one more signal, to its parent.
    assert taken + lost["probes_skipped"] in (hits, hits + 1)
    assert "have stacks but no branches" in profile.log
    assert (lost["empty_snapshots"], lost["probe_entries"]) == (taken, 32 * taken)


@pytest.mark.any_kernel("6.12")
def test_returns_picks_the_calls_and_says_if_there_were_none(guest):
    """getpgid(-1) fails with ESRCH, which is 3."""
    failures = record(guest, "--at", f"kprobe:{FUNCTION}", "--returns", "<=-3")
    assert failures.totals["samples"] == 2 * ROUNDS
    assert failures.window["event"] == f"kprobe:{FUNCTION} returning <=-3"

    none = record(guest, "--at", f"kprobe:{FUNCTION}", "--returns", "<-3")
    assert none.totals["samples"] == 0 and "no snapshot was taken" in none.log


@pytest.mark.any_kernel("6.12")
def test_daemon_counts_no_leftovers_of_other_reads(guest, pmu, kernel):
    """The driver's buffer keeps another process's entries past the valid ones, and for good on a
    CPU that has no event, as one that has just come online."""
    pmu.act_as("amd-lbr-v2" if kernel == "6.12" else "intel-arch-lbr")
    start = address_of(guest, FUNCTION)
    call = (KERNEL + 0x10, start - CALL_THUNK_SIZE)  # where it lands under retbleed=stuff
    speculated = [Branch(KERNEL + 0x20, start, spec=WRONG_PATH)] if kernel == "6.12" else []
    hold(pmu, *speculated, *OF_THE_PROBE, call, *PATH)
    guest.write("/tmp/brprofd.conf", f"[sampling]\nat = kprobe:{FUNCTION}\nfrequency = 999\n")
    daemon = Served(guest, "--config", "/tmp/brprofd.conf", "--listen", LISTEN,
                    "--drain-interval", "10m")
    events = pmu.events()
    subject = f"taskset -c 1 {install_subject(guest)} {ROUNDS}"
    online = "/sys/devices/system/cpu/cpu1/online"
    guest.check(f"""taskset -c 1 sh -c '{RUN_CHAIN}' && {subject} &&
                    echo 0 > {online} && echo 1 > {online} && {subject}""", START_TIMEOUT)

    daemon.profile_with(6 * ROUNDS)
    profile = Profile(daemon.profile("--comm", "subject"))
    assert profile.totals["samples"] == 6 * ROUNDS
    assert profile.counts("edges") == dict.fromkeys([call, *PATH], 3 * ROUNDS)
    assert metrics(guest)['brprof_lost_total{what="empty_snapshots"}'] == 3 * ROUNDS
    assert {(event.branch_sample_type, event.pinned) for event in events} == {
        (ANY | USER_BIT | KERNEL_BIT | TYPE_SAVE, 1)}
    daemon.stop()
