# SPDX-License-Identifier: BSD-2-Clause
"""Recordings that were compressed as a whole."""

import bz2
import gzip
import lzma

import pytest

from harness.perf_file import as_file, as_pipe
from harness.recording import Entry, running_app

SAMPLES = 3000


def recording():
    made = running_app()
    for number in range(SAMPLES):
        made.sample([Entry(0x1100 + number, 0x1000)])
    return made


def try_import(tools, data):
    return tools.try_brprof("import", "-o", tools.profile_path, tools.write("packed", data))


@pytest.mark.parametrize("layout", [as_file, as_pipe])
def test_gzip_gives_the_same_profile_from_a_file_or_a_pipe(tools, layout):
    data = layout(recording())
    expected = tools.replay(data).json
    in_two_members = gzip.compress(data[:1000]) + gzip.compress(data[1000:])
    assert tools.replay(in_two_members).json == expected
    tools.brprof("import", "-o", tools.profile_path, "-", stdin=gzip.compress(data))
    assert tools.export().json == expected


def test_gzip_that_is_cut_short_keeps_its_whole_records(tools):
    packed = gzip.compress(as_pipe(recording()))
    profile = tools.replay(packed[:len(packed) // 2])
    assert 0 < profile.totals["samples"] < SAMPLES and "cut short" in profile.log


def test_gzip_with_a_wrong_checksum_or_other_contents_is_refused(tools):
    packed = bytearray(gzip.compress(as_file(recording())))
    packed[-8] ^= 1
    assert "gzip compression is damaged" in try_import(tools, bytes(packed)).complaint()
    assert "not a perf.data file" in try_import(tools, gzip.compress(b"some text")).complaint()


@pytest.mark.parametrize("name, compress", [("xz", lzma.compress), ("bzip2", bz2.compress)])
def test_other_compression_is_named_with_the_way_to_import_it(tools, name, compress):
    assert f"{name} -dc" in try_import(tools, compress(as_file(running_app()))).complaint()
