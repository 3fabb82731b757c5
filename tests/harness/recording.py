# SPDX-License-Identifier: BSD-2-Clause
"""A made-up recording: its events and records. perf_file.py lays them out as perf.data."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

PID = 4242
KERNEL = 0xffffffff81000000


class Field(enum.IntFlag):
    """PERF_SAMPLE_*"""

    IP = 1 << 0
    TID = 1 << 1
    TIME = 1 << 2
    ADDR = 1 << 3
    READ = 1 << 4
    CALLCHAIN = 1 << 5
    ID = 1 << 6
    CPU = 1 << 7
    PERIOD = 1 << 8
    STREAM_ID = 1 << 9
    RAW = 1 << 10
    BRANCH_STACK = 1 << 11
    IDENTIFIER = 1 << 16


class Filter(enum.IntFlag):
    """PERF_SAMPLE_BRANCH_*"""

    USER = 1 << 0
    KERNEL = 1 << 1
    ANY = 1 << 3
    ANY_CALL = 1 << 4
    ANY_RETURN = 1 << 5
    COND = 1 << 10
    CALL_STACK = 1 << 11
    HW_INDEX = 1 << 17


class Type(enum.IntEnum):
    """PERF_BR_*"""

    UNKNOWN = 0
    COND = 1
    JUMP = 2
    INDIRECT_JUMP = 3
    CALL = 4
    INDIRECT_CALL = 5
    RETURN = 6
    SYSCALL = 7
    SYSRET = 8


class Mode(enum.IntEnum):
    """PERF_RECORD_MISC_*, the CPU's mode at a sample."""

    KERNEL = 1
    USER = 2
    HYPERVISOR = 3
    GUEST_KERNEL = 4
    GUEST_USER = 5


class Context(enum.IntEnum):
    """PERF_CONTEXT_*, the markers in a call chain."""

    HYPERVISOR = 2**64 - 32
    KERNEL = 2**64 - 128
    USER = 2**64 - 512
    GUEST_KERNEL = 2**64 - 2176
    GUEST_USER = 2**64 - 2560


PLAIN_FIELDS = Field.IDENTIFIER | Field.IP | Field.TID | Field.TIME | Field.PERIOD


@dataclass(frozen=True)
class Event:
    name: str = "cycles"
    filter: Filter = Filter.ANY
    fields: Field = PLAIN_FIELDS | Field.CALLCHAIN | Field.BRANCH_STACK
    exclude_kernel: bool = False
    period: int = 1000


@dataclass(frozen=True)
class Entry:
    source: int
    target: int
    type: Type = Type.UNKNOWN
    mispredicted: bool = False
    predicted: bool = False
    in_transaction: bool = False
    aborted: bool = False
    cycles: int = 0
    spec: int = 0


@dataclass(frozen=True)
class Sample:
    time: int
    pid: int
    ip: int
    entries: Sequence[Entry]  # newest first
    chain: Sequence[int]  # innermost first, with Context markers
    mode: Mode
    event: int
    thread: int | None = None  # its id, unless it is the main one


@dataclass(frozen=True)
class Map:
    time: int
    pid: int
    start: int
    size: int
    path: bytes
    offset: int
    build_id: bytes


@dataclass(frozen=True)
class Comm:
    time: int
    pid: int
    name: bytes
    is_exec: bool
    thread: int | None = None


@dataclass(frozen=True)
class Task:
    time: int
    pid: int
    parent: int
    is_exit: bool
    thread: int | None = None
    creator: int | None = None


@dataclass(frozen=True)
class Lost:
    time: int
    count: int


Record = Sample | Map | Comm | Task | Lost


def as_bytes(name: str | bytes) -> bytes:
    return name.encode() if isinstance(name, str) else name


class Recording:
    """Each record is later than the one before; reorder `records` to change the file's order."""

    def __init__(self, *events: Event) -> None:
        self.events = events or (Event(),)
        self.records: list[Record] = []
        self.host = b"testhost"
        self._time = 10**9

    def _tick(self) -> int:
        self._time += 1000
        return self._time

    def sample(self, entries: Sequence[Entry] = (), chain: Sequence[int] = (), ip: int = 0x1000,
               pid: int = PID, mode: Mode = Mode.USER, event: int = 0, times: int = 1,
               thread: int | None = None) -> None:
        """With a chain, the address is its first frame."""
        ip = next((frame for frame in chain if frame < min(Context)), ip)
        for _ in range(times):
            self.records.append(Sample(self._tick(), pid, ip, entries, chain, mode, event, thread))

    def map(self, start: int, size: int, path: str | bytes, offset: int = 0, pid: int = PID,
            build_id: str = "") -> None:
        """A pid of -1 maps kernel code."""
        self.records.append(
            Map(self._tick(), pid, start, size, as_bytes(path), offset, bytes.fromhex(build_id)))

    def exec(self, name: str | bytes, pid: int = PID) -> None:
        self.records.append(Comm(self._tick(), pid, as_bytes(name), True))

    def rename(self, name: str | bytes, pid: int = PID, thread: int | None = None) -> None:
        self.records.append(Comm(self._tick(), pid, as_bytes(name), False, thread))

    def start_thread(self, thread: int, name: str | bytes | None = None, pid: int = PID,
                     creator: int | None = None) -> None:
        self.records.append(Task(self._tick(), pid, pid, False, thread, creator))
        if name is not None:
            self.rename(name, pid, thread)

    def fork(self, pid: int, parent: int = PID) -> None:
        self.records.append(Task(self._tick(), pid, parent, False))

    def exit(self, pid: int = PID) -> None:
        self.records.append(Task(self._tick(), pid, 1, True))

    def lose(self, count: int) -> None:
        self.records.append(Lost(self._tick(), count))


def running_app(*events: Event) -> Recording:
    """A recording in which PID runs /nowhere/app, mapped from 0x1000 to 0x100000."""
    recording = Recording(*events)
    recording.exec("app")
    recording.map(0x1000, 0xff000, "/nowhere/app")
    return recording
