# SPDX-License-Identifier: BSD-2-Clause
"""The counting rules, written out plainly, and a made-up program whose true callers are known."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .profile import Addresses
from .recording import Context, Entry, Recording, Type, running_app

KERNEL_HALF = 1 << 63
SPEC_WRONG_PATH = 1
CALL_LENGTH = 5
DEPTH = 32

ByCaller = Counter[tuple[Addresses, Addresses]]


def drop_reason(entries: Sequence[Entry], index: int, user_only: bool,
                filtered: bool) -> str | None:
    entry = entries[index]
    if entry.source == 0 or entry.target == 0:
        return "empty"
    if entry.spec == SPEC_WRONG_PATH:
        return "wrong_path"
    if user_only and max(entry.source, entry.target) >= KERNEL_HALF:
        return "privileged"
    if (index == 0 and len(entries) > 1 and not filtered and entry.target > entry.source
            and (entry.source, entry.target) == (entries[1].source, entries[1].target)):
        return "duplicate"
    return None


class Counts:
    """What samples must add up to. `mappings` decide which ranges stand."""

    def __init__(self, mappings: Sequence[range] = (), user_only: bool = False,
                 filtered: bool = False) -> None:
        self._mappings, self._user_only, self._filtered = mappings, user_only, filtered
        self.dropped: Counter[str] = Counter()
        self.edges: dict[str, Counter[Addresses]] = {
            field: Counter() for field in
            ("count", "mispredicted", "predicted", "in_transaction", "aborted", "cycles")}
        self.ranges: dict[str, Counter[Addresses]] = {"count": Counter(), "cycles": Counter()}

    def add(self, entries: Sequence[Entry], in_kernel: bool = False) -> None:
        if in_kernel and self._user_only:
            self.dropped.update("duplicate" for _ in entries)
            return

        newer = None
        for index, entry in enumerate(entries):
            reason = drop_reason(entries, index, self._user_only, self._filtered)
            if reason:
                self.dropped[reason] += 1
            else:
                self._add_edge(entry)
            if newer and not reason and not self._filtered:
                self._add_range(entry.target, newer.source, newer.cycles)
            newer = None if reason else entry

    def _add_edge(self, entry: Entry) -> None:
        for field, sums in self.edges.items():
            sums[entry.source, entry.target] += 1 if field == "count" else getattr(entry, field)

    def _add_range(self, start: int, end: int, cycles: int) -> None:
        if start <= end and any(start in code and end in code for code in self._mappings):
            self.ranges["count"][start, end] += 1
            self.ranges["cycles"][start, end] += cycles


@dataclass(frozen=True)
class Step:
    entry: Entry
    callers_before: Addresses  # return addresses, innermost first
    callers_after: Addresses


def run_program(seed: int, length: int) -> Iterator[Step]:
    """Calls, returns and jumps at random, among eight functions from 0x1000 to 0x9000."""
    chance = random.Random(seed)
    callers: Addresses = ()
    at = 0x1000
    for _ in range(length):
        source, before = at + chance.choice((0x10, 0x20)), callers
        kind = chance.choice((Type.CALL, Type.INDIRECT_CALL, Type.RETURN, Type.RETURN, Type.COND))
        if kind == Type.RETURN and callers:
            at, callers = callers[0], callers[1:]
        elif kind in (Type.CALL, Type.INDIRECT_CALL) and len(callers) < 12:
            at, callers = chance.randrange(1, 9) * 0x1000, (source + CALL_LENGTH, *callers)
        else:
            kind, at = Type.COND, at & ~0xfff
        yield Step(Entry(source, at, kind), before, callers)


def sampled_program(limit: int | None) -> tuple[Recording, ByCaller, ByCaller]:
    """A recording, and the true counts of its edges and ranges by their innermost callers."""
    steps = list(run_program(seed=1, length=4000))
    recording = running_app()
    edges: ByCaller = Counter()
    ranges: ByCaller = Counter()
    for end in range(DEPTH, len(steps), 19):
        seen = steps[end - DEPTH:end]
        if seen[-1].entry == seen[-2].entry:
            continue
        recording.sample([step.entry for step in reversed(seen)],
                         chain=[Context.USER, seen[-1].entry.target, *seen[-1].callers_after])
        for step in seen:
            edges[(step.entry.source, step.entry.target), step.callers_before[:limit]] += 1
        for step, following in zip(seen, seen[1:]):
            ranges[(step.entry.target, following.entry.source), step.callers_after[:limit]] += 1
    return recording, edges, ranges
