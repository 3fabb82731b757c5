# SPDX-License-Identifier: BSD-2-Clause
"""Runs each libFuzzer target from sound inputs: briefly and repeatably, or for FUZZ_SECONDS.

A long run keeps its corpus, and any input that failed, in build/fuzz.
"""

import gzip
import json
import os
import re
import sqlite3
import struct
import subprocess
from contextlib import closing

import pytest

from harness.archives import write_zip
from harness.fleet.nodes import SERVER
from harness.go import STRIPPED, build_go
from harness.paths import BUILD, CHECKOUT
from harness.perf_file import as_file, as_pipe
from harness.recording import KERNEL, Context, Entry, Event, Filter, Type, running_app
from harness.varlink import request
from .clickhouse_seeds import real_answers

FUZZERS = BUILD / "fuzz"
SECONDS = os.environ.get("FUZZ_SECONDS")
UNWIND_MAX_HEIGHT, UNWIND_PAGE_ROWS = 3, 640  # as in include/unwind_table.h


def recording():
    made = running_app(Event(), Event("calls", Filter.USER | Filter.CALL_STACK))
    made.map(KERNEL, 0x1000, "[kernel.kallsyms]_text", pid=-1, build_id="feed")
    made.fork(7)
    made.rename("child", pid=7)
    for event in 0, 1:
        made.sample([Entry(0x2100, 0x2000, Type.CALL, cycles=5), Entry(0x1100, 0x2050)],
                    [Context.KERNEL, KERNEL + 8, Context.USER, 0x2004, 0x3000], event=event)
    made.lose(2)
    made.exit(7)
    return made


def perf_data(tools):
    return [as_file(recording()), as_pipe(recording()), gzip.compress(as_pipe(recording()))]


def profile(tools):
    """With small pages, less of the file is padding."""
    tools.replay(recording())
    with closing(sqlite3.connect(tools.profile_path)) as database:
        database.executescript("PRAGMA page_size = 512; VACUUM")
        checked = tools.profile_path.read_bytes()
        # An edited file is read without its checksums, so changes to it reach the readers.
        database.executescript("UPDATE windows SET depth = depth")
    return [checked, tools.profile_path.read_bytes()]


def counts(tools):
    tools.replay(recording())
    with closing(sqlite3.connect(tools.profile_path)) as database:
        return [tools.check("zstd", "--decompress", stdin=data).output
                for data, in database.execute("SELECT data FROM counts")]


def config(tools):
    shipped = (CHECKOUT / "config" / "brprofd.conf").read_text()
    return ["\n".join(re.findall(r"^#?(\[\w+\]|\w+ = \S.*)$", shipped, re.M)).encode(),
            b"\xef\xbb\xbf[sampling]\r\nexclude_cpus = '0,4-7' # note\r\nexclude_units = a,b.slice",
            b"[sampling]\nexclude_cgroups = /a/b\nat = kprobe:f\nreturns = <0x10\n",
            b"[sampling]\nfilter = cond,u\ncounters = a,b\n[server]\nlisten = [::1]:80\n"]


def requests(tools):
    messages = (request("HotBranches", True, pid=7, since="2026-01-31 14:05:06 +01:00", until="1h",
                        build_id="feed", order="count", limit=5, mode="history", comm="\xe9"),
                request("Capture", filter="cond", callers="all", returns="<0", memory="1M",
                        user=True), {**request("a.B"), "oneway": True})
    return [json.dumps(message, indent=indent).encode() + end for message in messages
            for indent, end in ((None, b"\0"), (None, b"\n"), (2, b"\n"))]


def jit_map(tools):
    dump = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    for time, address, size in (50, 0x1000, 0x20), (150, 0x1008, 8), (250, 0x10, 1):
        dump += struct.pack("<2I6Q", 0, 60, time, 0, address, address, size, time) + b"f%3d" % time
    dump += struct.pack("<2I7Q", 1, 64, 60, 0, 0, 0x1000, 0x2000, 0x20, 50)
    return [dump, dump[:-1], b"\0\0\2\x10\0\3\0\4f\0\x11\0\1",
            b"1000 20 first\n10 8 a b\r\n0x1008 1000 second\n1000 20 again\n2000 1 unfinished"]


def go_table(tools):
    """The runtime is in every Go program, so this is as small as a real one gets."""
    source = tools.write("empty.go", "package main\nfunc main() {}\n")
    return [build_go(tools, source, tools.directory / "empty", STRIPPED).read_bytes()]


def frame_sizes(tools):
    return [bytes.fromhex("55 53 4883ec08 85ff 7405 e80b000000 4883c408 5b 5d c3 0f1f4000"
                          "31ed 4883e4f0 e8dbffffff f4 90 48c7c00f0000000f05")]


def archive(tools):
    path, seeds = tools.directory / "seed.zip", []
    for zip64 in False, True:
        write_zip(path, {"a.so": b"\x7fELF one", "b.so": b"\x7fELF two"}, b"#!" * zip64, zip64)
        seeds.append(path.read_bytes())
    return seeds


def dwarf(tools):
    tools.write("unit.c", "int f(int x) { return x ? x * f(x - 1) : 1; } int g() { return f(9); }")
    seeds = []
    for version in 4, 5:
        tools.check("cc", f"-gdwarf-{version}", "-gsplit-dwarf", "-ffunction-sections", "-c",
                    "unit.c")
        tools.check("/usr/lib/llvm-19/bin/llvm-dwp", "unit.dwo", "-o", "unit.dwp")
        for file, section in ("unit.o", ".debug_line"), ("unit.dwp", ".debug_cu_index"):
            tools.check("objcopy", f"--dump-section={section}=section", file, "unused")
            seeds.append((tools.directory / "section").read_bytes())
    return seeds


def debug_sections(tools):
    tools.write("unit.c", "int f(int x) { return x + 1; } int g(int x) { return f(x) * 2; }")
    tools.write("altlink", b"shared.debug\0" + bytes(range(20)))
    tools.write("sup", b"\5\0\0shared.debug\0\4abcd")
    tools.check("cc", "-g", "-fno-asynchronous-unwind-tables", "-shared", "-nostdlib",
                "-Wl,-z,noseparate-code", "unit.c", "-o", "unit.so")
    tools.check("objcopy", "--add-section=.gnu_debugaltlink=altlink",
                "--compress-debug-sections=zstd", "unit.so", "one")
    tools.check("objcopy", "--add-section=.debug_sup=sup", "unit.so", "other")
    return [(tools.directory / name).read_bytes() for name in ("one", "other")]


def binaries_with_lines(tools):
    """They have an inlined call, two identical functions, and one that the linker discards."""
    tools.write("unit.c", "static int h(int x) { return x * 7; } int f(int x) { return h(x) + 1; }"
                " int g(int x) { return h(x) + 1; } int unused(int x) { return -x; }"
                " void *start[] = { f, g };")
    for version in 4, 5:
        tools.check("cc", f"-gdwarf-{version}", "-O1", "-ffunction-sections", "-nostdlib",
                    "-static", "-fuse-ld=gold", "-Wl,--gc-sections,--icf=all,-e,start", "unit.c",
                    "-o", f"unit{version}")
    return [(tools.directory / f"unit{version}").read_bytes() for version in (4, 5)]


def stack_copy(tools):
    """Registers of 0, and a table of one row, whose rule is that of a function's entry."""
    shape = struct.pack("<3I", 2, 1, 1) + bytes(4 * UNWIND_MAX_HEIGHT)
    rows = struct.pack("<I", 0) + b"\xff" * 4 * (UNWIND_PAGE_ROWS - 1) + bytes(2 * UNWIND_PAGE_ROWS)
    rule = struct.pack("<" + "ihBB" * 3 + "iHH", 8, 0, 7, 0, 0, 0, 6, 0, 0, 0, 3, 0, -8, 17, 1)
    return [bytes(160) + shape + rows + rule.ljust(len(rows), b"\0")]


def decoder(tools):
    return [bytes.fromhex(text) for text in (
        "488b442408", "0f8400010000", "c5fd6f0424", "62f17c4810442401", "f0480fb10d10000000")]


def fleet(tools):
    if not SERVER.exists():
        pytest.skip("clickhouse-server is not installed")
    seeds = real_answers(tools, recording())
    paths = [tools.write(f"sound{number}", seed) for number, seed in enumerate(seeds)]
    tools.check(FUZZERS / "fuzz_fleet", *paths, env={"FUZZ_EXPECT_SOUND": "1"})
    return [*seeds, b"\0\xf4\x01\nCode: 60, e.displayText() = DB::Exception: no table\n"]


def target(name, seeds, runs, needs_root=False):
    return pytest.param(name, seeds, runs, id=name,
                        marks=() if needs_root else pytest.mark.unprivileged)


@pytest.mark.parametrize("name, seeds, runs", [
    target("perf_data", perf_data, 10000), target("jit_map", jit_map, 20000),
    target("go_table", go_table, 100), target("frame_sizes", frame_sizes, 20000),
    target("archive", archive, 5000), target("dwarf", dwarf, 20000),
    target("debug_sections", debug_sections, 3000), target("stack_copy", stack_copy, 20000),
    target("lines", binaries_with_lines, 3000), target("file_tables", binaries_with_lines, 3000),
    target("request", requests, 4000), target("config", config, 5000),
    target("decoder", decoder, 200000), target("profile", profile, 2000, needs_root=True),
    target("counts", counts, 10000, needs_root=True), target("fleet", fleet, 1500, needs_root=True),
])
def test_parser_survives(tools, name, seeds, runs):
    corpus = (FUZZERS if SECONDS else tools.directory) / f"{name}.corpus"
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(seeds(tools)):
        (corpus / f"seed{number}").write_bytes(seed)

    length = [f"-max_total_time={SECONDS}"] if SECONDS else [f"-runs={runs}", "-seed=1"]
    result = subprocess.run(
        [FUZZERS / f"fuzz_{name}", *length, "-timeout=60", "-reload=0", "-close_fd_mask=2",
         f"-artifact_prefix={FUZZERS}/{name}-", corpus],
        stderr=subprocess.PIPE, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-6000:]
    print(name, re.findall(r"#\d+\s+DONE.*", result.stderr)[0])
