# SPDX-License-Identifier: BSD-2-Clause
"""Lays a recording out as perf does: as a file, or as a pipe."""

import subprocess

from .perf_records import FIRST_ID, Encoder, padded
from .recording import Recording

MAGIC = int.from_bytes(b"PERFILE2", "little")
HEADER_SIZE, PIPE_HEADER_SIZE, SECTION_SIZE = 104, 16, 16
FEATURE_HOSTNAME, FEATURE_EVENT_DESCRIPTION = 3, 12
RECORD_ATTRIBUTES, RECORD_FEATURE, RECORD_COMPRESSED, RECORD_COMPRESSED2 = 64, 80, 81, 83

# No multiple of a record's size, so records straddle the pieces.
COMPRESSED_PIECE = 101


def encode_records(recording: Recording, encoder: Encoder = Encoder()) -> list[bytes]:
    return [encoder.record(record, recording.events) for record in recording.records]


def compress(data: bytes, kind: int, encoder: Encoder = Encoder()) -> bytes:
    """One zstd stream, cut into records of either compressed kind."""
    stream = subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout
    pieces = [stream[at:at + COMPRESSED_PIECE] for at in range(0, len(stream), COMPRESSED_PIECE)]
    if kind == RECORD_COMPRESSED2:
        pieces = [encoder.words(len(piece)) + padded(piece) for piece in pieces]
    return b"".join(encoder.frame(kind, piece) for piece in pieces)


def features(recording: Recording, encoder: Encoder) -> dict[int, bytes]:
    def string(text: bytes) -> bytes:
        return encoder.pack("I", len(padded(text))) + padded(text)

    events = encoder.pack("II", len(recording.events), encoder.attribute_size) + b"".join(
        encoder.attributes(event) + encoder.pack("I", 1) + string(event.name.encode())
        + encoder.words(FIRST_ID + index) for index, event in enumerate(recording.events))
    return {FEATURE_HOSTNAME: string(recording.host), FEATURE_EVENT_DESCRIPTION: events}


def as_file(recording: Recording, encoder: Encoder = Encoder(), data: bytes | None = None,
            killed: bool = False) -> bytes:
    """`data` stands in for the records. A killed perf leaves no size and no features."""
    data = b"".join(encode_records(recording, encoder)) if data is None else data
    ids = encoder.words(*range(FIRST_ID, FIRST_ID + len(recording.events)))
    events = b"".join(encoder.attributes(event) + encoder.words(HEADER_SIZE + 8 * index, 8)
                      for index, event in enumerate(recording.events))
    events_at = HEADER_SIZE + len(ids)
    data_at = events_at + len(events)
    sections = features(recording, encoder)
    head = encoder.words(MAGIC, HEADER_SIZE, encoder.attribute_size + SECTION_SIZE,
                         events_at, len(events), data_at, 0 if killed else len(data), 0, 0,
                         sum(1 << feature for feature in sections), 0, 0, 0) + ids + events
    if killed:
        return head + data

    table, at = b"", data_at + len(data) + SECTION_SIZE * len(sections)
    for section in sections.values():
        table += encoder.words(at, len(section))
        at += len(section)
    return head + data + table + b"".join(sections.values())


def as_pipe(recording: Recording, encoder: Encoder = Encoder(), data: bytes | None = None) -> bytes:
    parts = [encoder.words(MAGIC, PIPE_HEADER_SIZE)]
    for index, event in enumerate(recording.events):
        body = encoder.attributes(event) + encoder.words(FIRST_ID + index)
        parts.append(encoder.frame(RECORD_ATTRIBUTES, body))
    for feature, section in features(recording, encoder).items():
        parts.append(encoder.frame(RECORD_FEATURE, encoder.words(feature) + section))
    return b"".join(parts + (encode_records(recording, encoder) if data is None else [data]))
