# SPDX-License-Identifier: BSD-2-Clause
"""Branches keep their callers though the record freezes before the stack is taken."""

import pytest

from harness.guests.script import Branch, BranchType, Sample
from harness.profile import Profile
from .scripted import ARENA as A, ROUNDS, record_script

START, MAIN, WORK, HELP = A + 0x5, A + 0x400, A + 0x800, A + 0xc00
AFTER_WORK, AFTER_HELP = MAIN + 0x15, WORK + 0x35

CALL_WORK = Branch(MAIN + 0x10, WORK, type=BranchType.CALL)
LOOP = Branch(WORK + 0x18, WORK + 0x8, type=BranchType.COND)
CALL_HELP = Branch(WORK + 0x30, HELP, type=BranchType.CALL)
RETURN = Branch(HELP + 0x20, AFTER_HELP, type=BranchType.RET)


@pytest.mark.any_kernel("6.12")
def test_missed_call_and_missed_return_shift_no_callers(guest, pmu):
    pmu.act_as("intel-arch-lbr")
    pmu.skid(1)
    recorded = record_script(guest, pmu, [
        Sample(HELP + 4, [CALL_HELP, LOOP, CALL_WORK],
               user_frames=[HELP + 4, AFTER_HELP, AFTER_WORK, START]),
        Sample(AFTER_HELP + 4, [RETURN, CALL_HELP, LOOP, CALL_WORK],
               user_frames=[AFTER_HELP + 4, AFTER_WORK, START])])

    assert Profile(recorded.json).by_caller("edges") == {
        ((CALL_WORK.source, WORK), (START,)): 2 * ROUNDS,
        ((LOOP.source, LOOP.target), (AFTER_WORK, START)): 2 * ROUNDS,
        ((CALL_HELP.source, HELP), (AFTER_WORK, START)): ROUNDS}
    # Where the return has removed a frame, its address is an estimate.
    assert recorded.totals["approximate_samples"] == ROUNDS
