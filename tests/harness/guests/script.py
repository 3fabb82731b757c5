"""What the test PMU plays, and its encoding as pmu/test_pmu.h's struct script."""

import enum
import struct
from collections.abc import Sequence
from dataclasses import dataclass

MAX_BRANCHES = 64
MAX_FRAMES = 256
MAX_COMM = 15
NO_LIMIT = 2**64 - 1
COUNTER_WIDTH = 2
BRANCH = struct.Struct("<4Q")


class BranchType(enum.IntEnum):
    """The kernel's PERF_BR_* values."""

    UNKNOWN = 0
    COND = 1
    UNCOND = 2
    IND = 3
    CALL = 4
    IND_CALL = 5
    RET = 6
    SYSCALL = 7
    SYSRET = 8
    COND_CALL = 9
    COND_RET = 10
    ERET = 11
    IRQ = 12
    SERROR = 13
    NO_TX = 14
    EXTENDED = 15


def pack_bits(fields: Sequence[tuple[int, int]]) -> int:
    """Join (value, width) pairs, the first in the lowest bits."""
    word = 0
    for value, width in reversed(fields):
        if not 0 <= value < 1 << width:
            raise ValueError(f"{value} does not fit in {width} bits")
        word = word << width | value
    return word


@dataclass(frozen=True)
class Branch:
    source: int
    target: int
    mispredicted: bool = False
    predicted: bool = False
    in_transaction: bool = False
    aborted: bool = False
    cycles: int = 0
    type: BranchType = BranchType.UNKNOWN  # also decides which filters pass the branch
    spec: int = 0
    new_type: int = 0
    privilege: int = 0
    reserved: int = 0
    counters: Sequence[int] = ()  # 0 to 3 for each logged event, in the group's order

    @property
    def flags(self) -> int:
        """The third word of struct perf_branch_entry."""
        return pack_bits([
            (self.mispredicted, 1), (self.predicted, 1), (self.in_transaction, 1),
            (self.aborted, 1), (self.cycles, 16), (self.type, 4), (self.spec, 2),
            (self.new_type, 4), (self.privilege, 3), (self.reserved, 31),
        ])

    def encode(self) -> bytes:
        counters = pack_bits([(count, COUNTER_WIDTH) for count in self.counters])
        return BRANCH.pack(self.source, self.target, self.flags, counters)


def encode_history(branches: Sequence[Branch], hw_idx: int = 0) -> bytes:
    if len(branches) > MAX_BRANCHES:
        raise ValueError(f"a sample holds at most {MAX_BRANCHES} branches")
    entries = b"".join(branch.encode() for branch in branches)
    return struct.pack(f"<QQ{MAX_BRANCHES * BRANCH.size}s", hw_idx, len(branches), entries)


@dataclass(frozen=True)
class Sample:
    """An `ip` in the upper half of the address space makes it a kernel-mode sample. An `ip` of 0
    keeps the registers and the call chain of whatever was really interrupted.

    Frames run from the innermost outward and are delivered as given, so as on real hardware
    the first should be `ip`. With no frames at all, the call chain is `ip` alone.
    """

    ip: int
    branches: Sequence[Branch] = ()  # newest first; in call-stack mode, the live calls
    user_frames: Sequence[int] = ()
    kernel_frames: Sequence[int] = ()
    hw_idx: int = 0

    @property
    def in_kernel(self) -> bool:
        return self.ip >= 2**63

    def encode(self) -> bytes:
        kernel, user = self.kernel_frames, self.user_frames
        if not kernel and not user:
            kernel, user = ([self.ip], []) if self.in_kernel else ([], [self.ip])
        frames = [*kernel, *user]
        if len(frames) > MAX_FRAMES:
            raise ValueError(f"a sample holds at most {MAX_FRAMES} frames")
        frames += [0] * (MAX_FRAMES - len(frames))
        head = struct.pack(f"<QIHH{MAX_FRAMES}Q",
                           self.ip, self.in_kernel, len(kernel), len(user), *frames)
        return head + encode_history(self.branches, self.hw_idx)


def encode_script(samples: Sequence[Sample], comm: str, limit: int | None,
                  snapshot: Sequence[Branch]) -> bytes:
    head = struct.pack("<16sQQ", comm.encode()[:MAX_COMM],
                       NO_LIMIT if limit is None else limit, len(samples))
    return head + encode_history(snapshot) + b"".join(sample.encode() for sample in samples)
