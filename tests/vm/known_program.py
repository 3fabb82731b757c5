# SPDX-License-Identifier: BSD-2-Clause
"""What a sound PMU records of the program that `doctor --verify` runs.

It comes from objdump's listing of brprof, and so owes nothing to brprof's own table.
"""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.guests.host import run_tool
from harness.guests.script import Branch, BranchType, Sample
from .served import BRPROF

# Where Linux loads a position-independent program under `setarch -R`.
BASE = 0x555555554000
FUNCTIONS = ("run", "first", "second", "leaf")
INSTRUCTION = re.compile(r"^ +(\w+):\t(\w+) *(\S*)", re.M)


@dataclass(frozen=True)
class Step:
    branch: Branch
    calls: tuple[Branch, ...]  # that have not returned after it, from the innermost
    frames: tuple[int, ...]  # their return addresses


class KnownProgram:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._code: dict[int, tuple[str, str]] = {}
        self.starts: dict[str, int] = {}
        for name in FUNCTIONS:
            listing = run_tool("objdump", "--no-show-raw-insn",
                               f"--disassemble=known_program_{name}", BRPROF).decode()
            code = {BASE + int(address, 16): (mnemonic, operand)
                    for address, mnemonic, operand in INSTRUCTION.findall(listing)}
            self.starts[name] = min(code)
            self._code |= code
        addresses = sorted(self._code)
        self._after = dict(zip(addresses, addresses[1:]))

    def _branch_at(self, address: int, frames: tuple[int, ...]) -> Branch | None:
        """`jne` is the random branch, and the one indirect call leads to the second function."""
        mnemonic, operand = self._code[address]
        missed = mnemonic == "jne" and self._random.random() < 0.5
        if mnemonic == "ret":
            target, kind = frames[0], BranchType.RET
        elif mnemonic == "call" and operand.startswith("*"):
            target, kind = self.starts["second"], BranchType.IND_CALL
        elif mnemonic in ("call", "jmp", "jb") or mnemonic == "jne" and self._random.random() < 0.5:
            target = BASE + int(operand, 16)
            kind = {"call": BranchType.CALL, "jmp": BranchType.UNCOND}.get(mnemonic,
                                                                           BranchType.COND)
        else:
            return None
        return Branch(address, target, mispredicted=missed, predicted=not missed, type=kind)

    def _run(self) -> Iterator[Step]:
        address = self.starts["run"]
        calls: tuple[Branch, ...] = ()
        while True:
            branch = self._branch_at(address, tuple(self._after[call.source] for call in calls))
            if not branch:
                address = self._after[address]
                continue
            if branch.type in (BranchType.CALL, BranchType.IND_CALL):
                calls = (branch, *calls)
            elif branch.type == BranchType.RET:
                calls = calls[1:]
            address = branch.target
            yield Step(branch, calls, tuple(self._after[call.source] for call in calls))

    def history(self, length: int) -> list[Step]:
        """Consecutive steps from the newest on, which ends anywhere in a round."""
        steps = [step for step, _ in zip(self._run(), range(length + self._random.randrange(8)))]
        return steps[::-1][:length]

    def sample(self, depth: int = 32) -> Sample:
        steps = self.history(depth)
        address = steps[0].branch.target
        return Sample(address, [step.branch for step in steps], [address, *steps[0].frames])

    def skidded_sample(self) -> Sample:
        """The program took one more branch after the record froze."""
        sample = self.sample(33)
        return replace(sample, branches=sample.branches[1:])

    def call_stack_sample(self) -> Sample:
        step = self.history(8)[0]
        return Sample(step.branch.target, step.calls)

    def typical_path_to_leaf(self) -> list[Branch]:
        """Four rounds, in which the random branch is taken twice, and mispredicted once."""
        while True:
            branches = [step.branch for step in self.history(32)]
            flags = [branch.mispredicted for branch in branches
                     if self._code[branch.source][0] == "jne"]
            if branches[0].target == self.starts["leaf"] and sorted(flags) == [False, True]:
                return branches
