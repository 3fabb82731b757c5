# SPDX-License-Identifier: BSD-2-Clause
"""An entry that nearly repeats an earlier one is judged and counted for what it is."""

import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest

from harness.model import Counts
from harness.recording import KERNEL, Context, Entry, Event, Filter, Mode, Type, running_app

CODE = [range(0x1000, 0x100000), range(KERNEL, KERNEL + 0x1000)]
CHANGES = {
    "source": [0, 0x1fff0, KERNEL + 0xff0], "target": [0, 0x1000, KERNEL], "type": list(Type),
    "mispredicted": [True], "predicted": [False], "in_transaction": [True], "aborted": [True],
    "cycles": [0, 1, 1023, 1024, 65535], "spec": [1, 2, 3],
}
CHAINS = [[*kernel, Context.USER, 0x1000, *user]
          for kernel in ([], [Context.KERNEL, KERNEL, KERNEL + 0x15])
          for user in ([], [0x5005, 0x6005, 0x7005])]


def near_repeats(seed):
    """One long record that visits the kernel, over and over, with a field or two changed."""
    chance = random.Random(seed)
    starts = [*range(0x2400, 0x2000, -32), *range(KERNEL + 0x100, KERNEL, -32), 0x1200, 0x1100]
    usual = [Entry(start, start + 8, Type.COND, predicted=True, cycles=1000) for start in starts]
    for _ in range(200):
        entries = usual[chance.randrange(3):]
        for _ in range(chance.randrange(3)):
            at, field = chance.randrange(len(entries)), chance.choice(list(CHANGES))
            entries[at] = replace(entries[at], **{field: chance.choice(CHANGES[field])})
        yield entries, chance.choice(CHAINS)


def replay(tools, event, samples, pids):
    recording = running_app(event)
    recording.map(KERNEL, 0x1000, "[kernel.kallsyms]_text", offset=KERNEL, pid=-1)
    for pid in set(pids):
        recording.map(CODE[0].start, len(CODE[0]), "/nowhere/app", pid=pid)
    for (entries, chain), pid in zip(samples, pids):
        recording.sample(entries, chain=chain, pid=pid,
                         mode=Mode.KERNEL if chain[0] == Context.KERNEL else Mode.USER)
    return tools.replay(recording)


def histograms(profile):
    bars = Counter()
    for item in profile.all("ranges"):
        for bar in item.get("histogram", []):
            bars[item["start"]["address"], item["end"]["address"], bar["min"]] += bar["count"]
    return bars


@pytest.mark.parametrize("branch_filter", [Filter.ANY, Filter.ANY | Filter.USER],
                         ids=lambda branch_filter: branch_filter.name)
def test_near_repeats_count_as_they_would_each_in_a_process_of_its_own(tools, branch_filter):
    event, samples = Event(filter=branch_filter), list(near_repeats(int(branch_filter)))
    expected = Counts(CODE, user_only=Filter.USER in branch_filter)
    for entries, chain in samples:
        expected.add(entries, in_kernel=chain[0] == Context.KERNEL)

    together = replay(tools, event, samples, [1] * len(samples))
    assert together.totals["dropped"] == expected.dropped
    for kind, fields in ("edges", expected.edges), ("ranges", expected.ranges):
        for field, sums in fields.items():
            assert together.counts(kind, field) == +sums, (kind, field)
    for field in "mispredicted", "predicted", "cycles":
        assert together.totals[field] == expected.edges[field].total(), field

    apart = replay(tools, event, samples, range(1, len(samples) + 1))
    assert together.by_caller("edges") == apart.by_caller("edges")
    assert together.by_caller("ranges") == apart.by_caller("ranges")
    assert histograms(together) == histograms(apart)


@pytest.mark.parametrize("callers", [0, 2])
def test_addresses_that_differ_only_in_their_top_bits_are_told_apart(tools, callers):
    recording, expected = running_app(), Counts()
    for tops in itertools.product([0, 1 << 63, 3 << 62], repeat=3):
        entries = [Entry(tops[0] + 0x2100, 0x3000), Entry(tops[1] + 0x1000, tops[2] + 0x2000)]
        recording.sample(entries, times=2)
        expected.add(entries)
        expected.add(entries)
    profile = tools.replay(recording, "--callers", callers)
    assert profile.counts("edges") == expected.edges["count"]
