# SPDX-License-Identifier: BSD-2-Clause
"""The live hardware source counts exactly what the test PMU gave to its program."""

import json
import re
import signal
from collections import Counter

import pytest

from harness.guests.script import Branch, BranchType, Sample
from harness.paths import BUILD

VERIFIER_LIMIT = 1_000_000
KERNEL = 0xffffffff81000000
LOAD_ON_BOTH_CPUS = "taskset 1 yes >/dev/null & taskset 2 yes >/dev/null & wait"

CALL = Branch(0x1010, 0x2000, predicted=True, cycles=3, type=BranchType.CALL)
LOOP = Branch(0x2040, 0x2000, mispredicted=True, cycles=20, type=BranchType.COND)
ABORT = Branch(0x3000, 0x3100, predicted=True, in_transaction=True, aborted=True, cycles=1,
               type=BranchType.COND)
WRONG_PATH = Branch(0x4000, 0x4100, spec=1)

# Each sample, the entries that the rules keep, and the reasons for the rest.
CASES = [
    (Sample(0x2004, [LOOP, LOOP, CALL], [0x2004, 0x1015, 0x5005]), [LOOP, LOOP, CALL], []),
    (Sample(0x3104, [ABORT, ABORT, Branch(0, 0), WRONG_PATH], [0x3104]), [ABORT],
     ["duplicate", "empty", "wrong_path"]),
    (Sample(KERNEL, [LOOP] * 64, [0x2008, 0x1015], [KERNEL, KERNEL + 5]), [LOOP] * 64, []),
    (Sample(0x6000, [], [0x6000]), [], []),
]


def start_daemon(guest, name, *options):
    daemon = guest.start([BUILD / "brprofd", "--config", "/dev/null", "--listen", "off",
                          "--socket", f"/tmp/{name}.socket", "--state-dir", f"/tmp/{name}",
                          "--source", "hardware", "-F", 100, "--overhead-budget", "off", *options])
    daemon.wait_for_output("brprofd: ready")
    return daemon


def status(guest, name):
    return json.loads(guest.check([BUILD / "brprof", "status", "--json",
                                   "--socket", f"/tmp/{name}.socket"]))


def export(guest, path):
    return json.loads(guest.check([BUILD / "brprof", "export", "--format", "json", "-i", path]))


def items(profile, kind):
    return [item for process in profile["processes"] for item in process[kind]]


def addresses(*places):
    return tuple(int(place["address"], 16) for place in places)


def edge_sums(profile, field):
    sums = Counter()
    for edge in items(profile, "edges"):
        sums[addresses(edge["from"], edge["to"])] += edge.get(field, 0)
    return +sums


def scripted_sums(entries, reached, field):
    sums = Counter()
    for branches, times in zip(entries, reached):
        for branch in branches:
            value = 1 if field == "count" else getattr(branch, field)
            sums[branch.source, branch.target] += times * value
    return +sums


def check_cases(profile, reached):
    assert min(reached) > 0
    assert profile["source"] == "hardware"
    assert profile["totals"]["samples"] == sum(reached)
    for field in "count", "mispredicted", "predicted", "in_transaction", "aborted", "cycles":
        assert edge_sums(profile, field) == scripted_sums(
            [kept for _, kept, _ in CASES], reached, field), field

    dropped, stacks = Counter(), Counter()
    for (sample, _, reasons), times in zip(CASES, reached):
        dropped.update(reasons * times)
        stacks[(*sample.kernel_frames, *sample.user_frames)] += times
    assert profile["totals"]["dropped"] == dropped
    for stack in items(profile, "stacks"):
        stacks[addresses(*stack["frames"])] -= stack["samples"]
    assert not any(stacks.values()), stacks


def test_counts_are_exact_while_drains_run_under_load_on_two_cpus(guest, pmu):
    daemon = start_daemon(guest, "exact", "--drain-interval", "20ms", "--flush-interval", "1s")
    load = guest.start(LOAD_ON_BOTH_CPUS)
    drains = status(guest, "exact")["tables"]["drains"]
    pmu.play([sample for sample, _, _ in CASES], comm="yes")
    pmu.wait_for_samples(600)
    pmu.wait_until(lambda: status(guest, "exact")["tables"]["drains"] >= drains + 10)
    reached = pmu.stop().reached_program
    load.kill()
    assert daemon.stop().status == 0

    profile = export(guest, "/tmp/exact/history.db")
    assert [process["comm"] for process in profile["processes"]] == ["yes", "yes"]
    check_cases(profile, reached)


@pytest.mark.any_kernel("6.12")
def test_record_picks_the_hardware_and_counts_its_command_exactly(guest, pmu):
    pmu.play([sample for sample, _, _ in CASES], comm="yes")
    recorder = guest.start([BUILD / "brprof", "record", "-o", "/tmp/yes.brprof", "-F", 100,
                            "--", "sh", "-c", "exec yes >/dev/null"])
    pmu.wait_for_samples(100)
    reached = pmu.stop().reached_program
    assert recorder.stop().status == 128 + signal.SIGTERM

    profile = export(guest, "/tmp/yes.brprof")
    check_cases(profile, reached)
    [call] = [edge for edge in items(profile, "edges") if addresses(edge["from"]) == (0x1010,)]
    assert [addresses(*row["callers"]) for row in call["by_caller"]] == [(0x5005,)]


@pytest.mark.any_kernel("6.1")
def test_tables_that_fill_are_drained_early_and_book_every_entry(guest, pmu):
    script = [Sample(0x1000 + n, [Branch(0x10000 + 0x1000 * n + 16 * i + 8, 0x1000)
                                  for i in range(32)]) for n in range(40)]
    daemon = start_daemon(guest, "full", "--memory", "64K", "--drain-interval", "10m")
    load = guest.start(LOAD_ON_BOTH_CPUS)

    # A daemon that cannot run is certain to let a table fill.
    daemon.signal(signal.SIGSTOP)
    pmu.play(script, comm="yes")
    pmu.wait_for_samples(100)
    daemon.signal(signal.SIGCONT)
    pmu.wait_for_samples(sum(pmu.tallies().delivered) + 200)
    reached = pmu.stop().reached_program
    load.kill()
    assert status(guest, "full")["tables"]["early_drains"] > 0
    assert daemon.stop().status == 0

    profile = export(guest, "/tmp/full/history.db")
    totals, counted = profile["totals"], edge_sums(profile, "count")
    scripted = scripted_sums([sample.branches for sample in script], reached, "count")
    assert (totals["samples"], totals["entries"]) == (sum(reached), scripted.total())
    assert counted and counted <= scripted
    assert totals["branches"] == counted.total()
    assert totals["dropped"] == {"table_full": scripted.total() - counted.total()}
    assert sum(reached) == totals.get("lost", {}).get("stacks_lost", 0) + sum(
        stack["samples"] for stack in items(profile, "stacks"))


def test_programs_stay_under_half_the_verifiers_limit(guest, pmu):
    daemon = start_daemon(guest, "verified", "--callers", "all", "--pid", 1)
    listing = guest.check(f"cat /proc/{daemon.pid}/fdinfo/* | grep verified_insns")
    assert 0 < max(map(int, re.findall(r"\d+", listing))) < VERIFIER_LIMIT / 2
