# SPDX-License-Identifier: BSD-2-Clause
"""Encodes events and records as <linux/perf_event.h> describes them."""

import mmap
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from .recording import Comm, Entry, Event, Field, Filter, Lost, Map, Mode, Record, Sample, Task

RECORD_LOST, RECORD_COMM, RECORD_EXIT, RECORD_FORK, RECORD_SAMPLE, RECORD_MMAP2 = 2, 3, 4, 7, 9, 10
MISC_COMM_EXEC, MISC_MMAP_BUILD_ID = 1 << 13, 1 << 14
BIT_EXCLUDE_KERNEL, BIT_SAMPLE_ID_ALL, BIT_COMM_EXEC = 5, 18, 24
FIRST_ID = 100


def padded(text: bytes) -> bytes:
    return text + bytes(8 - len(text) % 8)


@dataclass(frozen=True)
class Encoder:
    big_endian: bool = False
    attribute_size: int = 128

    def pack(self, layout: str, *values: int | bytes) -> bytes:
        return struct.pack((">" if self.big_endian else "<") + layout, *values)

    def words(self, *values: int) -> bytes:
        return self.pack(f"{len(values)}Q", *values)

    def bit_fields(self, fields: Sequence[tuple[int, int]]) -> bytes:
        """A word of (value, width) pairs, which a big-endian compiler fills from the top."""
        word = used = 0
        for value, width in fields:
            word |= value << (64 - used - width if self.big_endian else used)
            used += width
        return self.words(word)

    def frame(self, kind: int, body: bytes, misc: int = 0) -> bytes:
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def attributes(self, event: Event) -> bytes:
        flags = {BIT_SAMPLE_ID_ALL: 1, BIT_COMM_EXEC: 1, BIT_EXCLUDE_KERNEL: event.exclude_kernel}
        whole = (self.pack("IIQQQQ", 0, self.attribute_size, 0, event.period, event.fields, 0)
                 + self.bit_fields([(flags.get(bit, 0), 1) for bit in range(64)]) + bytes(24)
                 + self.words(event.filter if Field.BRANCH_STACK in event.fields else 0))
        return whole.ljust(self.attribute_size, b"\0")[:self.attribute_size]

    def entry(self, entry: Entry) -> bytes:
        return self.words(entry.source, entry.target) + self.bit_fields([
            (entry.mispredicted, 1), (entry.predicted, 1), (entry.in_transaction, 1),
            (entry.aborted, 1), (entry.cycles, 16), (entry.type, 4), (entry.spec, 2)])

    def sample(self, sample: Sample, event: Event) -> bytes:
        identifier = self.words(FIRST_ID + sample.event)
        parts = {
            Field.IDENTIFIER: identifier,
            Field.IP: self.words(sample.ip),
            Field.TID: self.pack("ii", sample.pid, sample.thread or sample.pid),
            Field.TIME: self.words(sample.time),
            Field.ADDR: self.words(0xadd7),
            Field.ID: identifier,
            Field.STREAM_ID: identifier,
            Field.CPU: self.pack("II", 1, 0),
            Field.PERIOD: self.words(event.period),
            Field.READ: self.words(77),
            Field.CALLCHAIN: self.words(len(sample.chain), *sample.chain),
            Field.RAW: self.pack("I12s", 12, b"raw"),
            Field.BRANCH_STACK: (self.words(len(sample.entries))
                                 + (self.words(3) if Filter.HW_INDEX in event.filter else b"")
                                 + b"".join(map(self.entry, sample.entries))),
        }
        body = b"".join(part for field, part in parts.items() if field in event.fields)
        return self.frame(RECORD_SAMPLE, body, sample.mode)

    def trailer(self, record: Record, event: Event) -> bytes:
        pid = 0 if isinstance(record, Lost) else record.pid
        parts = {
            Field.TID: self.pack("ii", pid, pid),
            Field.TIME: self.words(record.time),
            Field.ID: self.words(FIRST_ID),
            Field.STREAM_ID: self.words(FIRST_ID),
            Field.CPU: self.pack("II", 1, 0),
            Field.IDENTIFIER: self.words(FIRST_ID),
        }
        return b"".join(part for field, part in parts.items() if field in event.fields)

    def map(self, record: Map, trailer: bytes) -> bytes:
        body = (self.pack("iiQQQ", record.pid, record.pid, record.start, record.size, record.offset)
                + self.pack("B3x20s", len(record.build_id), record.build_id)
                + self.pack("II", mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE))
        mode = Mode.KERNEL if record.pid == -1 else Mode.USER
        return self.frame(RECORD_MMAP2, body + padded(record.path) + trailer,
                          mode | (MISC_MMAP_BUILD_ID if record.build_id else 0))

    def record(self, record: Record, events: Sequence[Event]) -> bytes:
        if isinstance(record, Sample):
            return self.sample(record, events[record.event])
        trailer = self.trailer(record, events[0])
        if isinstance(record, Map):
            return self.map(record, trailer)
        if isinstance(record, Comm):
            body = self.pack("ii", record.pid, record.thread or record.pid) + padded(record.name)
            return self.frame(RECORD_COMM, body + trailer, MISC_COMM_EXEC * record.is_exec)
        if isinstance(record, Task):
            body = self.pack("iiiiQ", record.pid, record.parent, record.thread or record.pid,
                             record.creator or record.parent, record.time)
            return self.frame(RECORD_EXIT if record.is_exit else RECORD_FORK, body + trailer)
        return self.frame(RECORD_LOST, self.words(FIRST_ID, record.count) + trailer)
