# SPDX-License-Identifier: BSD-2-Clause
"""Which entries become edges and ranges, and what is counted with them."""

import random
import re

import pytest

from harness.model import Counts
from harness.recording import KERNEL, Entry, Event, Filter, Mode, Type, running_app

USER_ONLY = Event(filter=Filter.ANY | Filter.USER)
FORWARD, BACKWARD = Entry(0x2000, 0x2100), Entry(0x2100, 0x2000)


def count(tools, *samples, event=Event()):
    recording = running_app(event)
    for entries in samples:
        recording.sample(entries)
    return tools.replay(recording)


def test_perf_reads_a_made_up_recording_as_it_was_meant(tools):
    recording = running_app()
    recording.sample([Entry(0x2000, 0x2100, mispredicted=True, cycles=7),
                      Entry(0x1100, 0x1200, predicted=True, in_transaction=True, aborted=True)])
    script = tools.check("perf", "script", "-F", "comm,pid,brstack",
                         "-i", tools.write("perf.data", recording)).stdout
    assert re.match(r" *app +4242 +0x2000/0x2100/M/-/-/7\S* +0x1100/0x1200/P/X/A/0", script)


def test_entry_is_dropped_for_the_first_reason_that_applies(tools):
    empty = [Entry(0, 0x2000), Entry(0x2000, 0), Entry(0, KERNEL, spec=1), Entry(0, 0)]
    wrong_path = [Entry(0x2000, KERNEL, spec=1)] * 2 + [Entry(0x2000, 0x2100, spec=1)]
    privileged = [Entry(0x2000, KERNEL)] * 2 + [Entry(KERNEL, 0x2000)] * 3
    profile = count(tools, empty, wrong_path, privileged, [FORWARD] * 2, event=USER_ONLY)
    assert profile.totals["dropped"] == {
        "empty": 4, "wrong_path": 3, "privileged": 5, "duplicate": 1}
    assert profile.counts("edges") == {(0x2000, 0x2100): 1}


def test_only_a_forward_branch_at_the_top_is_a_duplicate(tools):
    profile = count(tools, [BACKWARD] * 2, [BACKWARD, FORWARD, FORWARD], [FORWARD], [FORWARD] * 3)
    assert profile.totals["dropped"] == {"duplicate": 1}
    assert profile.counts("edges") == {(0x2100, 0x2000): 3, (0x2000, 0x2100): 5}


@pytest.mark.parametrize("event, dropped", [
    (Event(exclude_kernel=True), {"privileged": 1}),
    (Event(filter=Filter.ANY | Filter.USER | Filter.KERNEL, exclude_kernel=True), {}),
], ids=["the event's own level", "the filter's level"])
def test_kernel_branch_is_dropped_only_if_none_was_asked_for(tools, event, dropped):
    assert count(tools, [Entry(KERNEL, 0x2000)], event=event).totals["dropped"] == dropped


@pytest.mark.parametrize("event, branches, dropped", [
    (Event(filter=Filter.ANY | Filter.USER), 2, {"duplicate": 2}),
    (Event(exclude_kernel=True), 4, {}),
], ids=["sampling the kernel too", "skidding into the kernel"])
def test_user_record_is_not_counted_again_while_its_task_is_in_the_kernel(tools, event, branches,
                                                                          dropped):
    recording = running_app(event)
    recording.sample([BACKWARD] * 2)
    recording.sample([BACKWARD] * 2, ip=KERNEL, mode=Mode.KERNEL)
    totals = tools.replay(recording).totals
    assert (totals["samples"], totals["branches"], totals["dropped"]) == (2, branches, dropped)


def test_no_range_leads_from_interrupted_kernel_code_to_the_handler(tools):
    handler, recording = KERNEL + 0xc00000, running_app()
    recording.map(KERNEL, 0x1000000, "[kernel.kallsyms]_text", pid=-1)
    recording.sample([Entry(handler + 0x10, handler + 0x80), Entry(KERNEL + 0x90, KERNEL + 0x100),
                      Entry(KERNEL + 0x10, KERNEL + 0x40)], ip=handler + 0x80, mode=Mode.KERNEL)
    profile = tools.replay(recording)
    assert profile.counts("ranges") == {(KERNEL + 0x40, KERNEL + 0x90): 1}
    assert profile.totals["lost"] == {"ranges_rejected": 1}


def test_entries_past_the_128th_are_booked_as_table_full(tools):
    profile = count(tools, [BACKWARD] * 128, [BACKWARD] * 131)
    assert profile.totals["branches"] == 256
    assert profile.totals["dropped"] == {"table_full": 3}


def test_range_runs_from_a_target_to_the_next_source_with_that_entrys_cycles(tools):
    profile = count(tools, [Entry(0x3040, 0x1000, cycles=9), Entry(0x2010, 0x3000, cycles=5),
                            Entry(0x1020, 0x2010, cycles=100)])
    assert profile.counts("ranges") == {(0x3000, 0x3040): 1, (0x2010, 0x2010): 1}
    assert profile.counts("ranges", "cycles") == {(0x3000, 0x3040): 9, (0x2010, 0x2010): 5}


def test_no_range_spans_a_dropped_entry(tools):
    profile = count(tools, [Entry(0x3040, 0x1000), Entry(0, 0), Entry(0x2010, 0x3000)])
    assert profile.totals["branches"] == 2
    assert not profile.all("ranges")


def test_range_that_runs_backwards_or_leaves_its_mapping_is_rejected_and_counted(tools):
    recording = running_app()
    recording.map(0x100000, 0x1000, "/nowhere/neighbour.so")
    for start, end in (0x3000, 0x2fff), (0xfff00, 0x100010), (0x900000, 0x900010):
        recording.sample([Entry(end, 0x1000), Entry(0x1010, start)])
    profile = tools.replay(recording)
    assert profile.totals["branches"] == 6
    assert not profile.all("ranges")
    assert profile.totals["lost"] == {"ranges_rejected": 3}


def test_histogram_of_a_range_has_one_bar_for_each_power_of_two(tools):
    cycles = [0, 1, 2, 3, 4, 7, 8, 255, 256, 32767, 32768, 65534, 65535]
    profile = count(tools, *([Entry(0x2040, 0x1000, cycles=n), BACKWARD] for n in cycles))
    [found] = profile.all("ranges")
    assert (found["count"], found["timed"], found["cycles"]) == (13, 12, sum(cycles))
    assert found["saturated"] == 1
    assert [(bar["min"], bar["max"], bar["count"]) for bar in found["histogram"][:-1]] == [
        (1, 1, 1), (2, 3, 2), (4, 7, 2), (8, 15, 1), (128, 255, 1), (256, 511, 1),
        (16384, 32767, 1)]
    assert (found["histogram"][-1]["min"], found["histogram"][-1]["count"]) == (32768, 2)


def test_value_that_the_source_does_not_report_is_absent_and_not_zero(tools):
    profile = count(tools, [Entry(0x2040, 0x1000), BACKWARD])
    for item in [profile.totals, *profile.all("edges"), *profile.all("ranges"),
                 *profile.all("stacks")]:
        assert not {"mispredicted", "predicted", "cycles", "histogram"} & set(item)


def test_edge_that_was_always_predicted_has_zero_mispredictions(tools):
    [edge] = count(tools, [Entry(0x2100, 0x2000, Type.COND, predicted=True)] * 3).all("edges")
    assert (edge["count"], edge["predicted"], edge["mispredicted"]) == (3, 3, 0)


def test_stack_holds_the_branches_mispredictions_and_cycles_of_its_samples(tools):
    recording = running_app()
    recording.sample([Entry(0x2100, 0x2000, mispredicted=True, cycles=4), Entry(0, 0, cycles=50),
                      Entry(0x2100, 0x2000, predicted=True, cycles=6)], ip=0x2004, times=5)
    [stack] = tools.replay(recording).all("stacks")
    assert [stack[name] for name in ("samples", "branches", "mispredicted", "cycles")] == [
        5, 10, 5, 50]


def random_entry(chance):
    places = [0, 0x1000, 0x1040, 0x2000, 0xfffff, 0x100000, 0x100800, 0x900000, KERNEL, KERNEL + 64]
    mispredicted, predicted = chance.choice([(True, False), (False, True), (False, False)])
    return Entry(chance.choice(places), chance.choice(places), chance.choice(list(Type)),
                 mispredicted, predicted, chance.random() < 0.2, chance.random() < 0.1,
                 cycles=chance.choice([0, 1, 17, 65535]), spec=chance.choice([0, 0, 0, 1, 2, 3]))


@pytest.mark.parametrize("branch_filter", [
    Filter.ANY, Filter.ANY | Filter.USER, Filter.ANY | Filter.COND | Filter.HW_INDEX,
    Filter.ANY_CALL | Filter.USER, Filter.COND,
], ids=lambda branch_filter: branch_filter.name)
def test_random_entries_are_counted_as_the_rules_say(tools, branch_filter):
    chance = random.Random(int(branch_filter))
    recording = running_app(Event(filter=branch_filter))
    recording.map(0x100000, 0x1000, "/nowhere/neighbour.so")
    recording.map(KERNEL, 0x1000, "[kernel.kallsyms]_text", offset=KERNEL, pid=-1)
    expected = Counts(
        [range(0x1000, 0x100000), range(0x100000, 0x101000), range(KERNEL, KERNEL + 0x1000)],
        user_only=Filter.USER in branch_filter, filtered=Filter.ANY not in branch_filter)
    for _ in range(300):
        entries = [random_entry(chance) for _ in range(chance.randrange(33))]
        entries = entries[:chance.randrange(2)] + entries
        mode = chance.choice([Mode.USER, Mode.KERNEL])
        recording.sample(entries, mode=mode)
        expected.add(entries, in_kernel=mode == Mode.KERNEL)

    profile = tools.replay(recording)
    assert profile.totals["samples"] == 300
    assert profile.totals["dropped"] == expected.dropped
    for kind, fields in ("edges", expected.edges), ("ranges", expected.ranges):
        for field, sums in fields.items():
            assert profile.counts(kind, field) == +sums, (kind, field)


@pytest.mark.slow
def test_import_that_fills_the_tables_several_times_loses_nothing(tools):
    # Each step is new, as no two samples have the same callers: over 20 MB of records in all.
    samples, entries = 2000, [Entry(0x2008 + 16 * n, 0x2000 + 16 * n) for n in range(128)]
    recording = running_app()
    for n in range(samples):
        recording.sample(entries, chain=[0x1000, 0x10000 + n])
    path = tools.write("perf.data", recording)
    log = tools.brprof("import", "-o", tools.profile_path, path).stderr
    assert "2,000 samples with 256,000 branches" in log

    report = tools.brprof("report", "-i", tools.profile_path, "--view", "branches", "-n", 200)
    assert len(re.findall(r" 2,000 .*app\+0x", report.stdout)) == len(entries)
