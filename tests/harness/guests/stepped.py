# SPDX-License-Identifier: BSD-2-Clause
"""What the test PMU's single-stepped call chain really does, as the truth for its snapshots."""

from dataclasses import dataclass

from .guest import Guest
from .pmu import CONTROL
from .script import BranchType

STEP = CONTROL / "step"

# The chain's getpgid() fails for this pid.
RUN_CHAIN = f"echo -1 > {STEP}"


@dataclass(frozen=True)
class Taken:
    source: int
    target: int
    callers: tuple[int, ...]  # before the branch, innermost first, as far out as the chain goes


def run_chain(guest: Guest) -> list[Taken]:
    """Its branches, oldest first. A return address is known from the return that uses it."""
    guest.check(RUN_CHAIN)
    branches = [tuple(map(int, line.split())) for line in guest.read(STEP).splitlines()]
    returns_to: list[int] = []
    open_calls: list[int] = []
    calls_before = []
    for _, target, kind in branches:
        calls_before.append(open_calls[::-1])
        if kind in (BranchType.CALL, BranchType.IND_CALL):
            open_calls.append(len(returns_to))
            returns_to.append(0)
        elif kind == BranchType.RET:
            returns_to[open_calls.pop()] = target
    assert not open_calls
    return [Taken(source, target, tuple(returns_to[call] for call in calls))
            for (source, target, _), calls in zip(branches, calls_before)]
