# SPDX-License-Identifier: BSD-2-Clause
"""Runs the optimizers' own tools on an export, and reads the counts that they make of it."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness.process import Result, Word
from harness.tools import Tools
from .builds import LLVM, SOURCES


def try_export(tools: Tools, kind: str, binary: Path, *options: Word) -> Result:
    """Into the file `exported`, from `profile_path`."""
    for old in tools.directory.glob("exported*"):
        old.unlink()
    return tools.try_brprof("export", "--format", kind, "--binary", binary, "-o", "exported",
                            "-i", tools.profile_path, *options)


def export(tools: Tools, kind: str, binary: Path, *options: Word) -> Path:
    result = try_export(tools, kind, binary, *options)
    assert result.status == 0, result.stderr
    return tools.directory / "exported"


def refusal(tools: Tools, kind: str, binary: Path, *options: Word) -> str:
    """The last line of an export that must fail, and leave no file."""
    result = try_export(tools, kind, binary, *options)
    assert result.status == 1, result.stderr
    assert not list(tools.directory.glob("*exported*"))
    return result.stderr.splitlines()[-1]


@dataclass(frozen=True)
class BoltEdge:
    source: str
    source_offset: int
    target: str
    target_offset: int
    mispredicted: int
    count: int


def perf2bolt(tools: Tools, binary: Path, exported: Path, version: int = 19) -> list[BoltEdge]:
    """It leaves `app.fdata`, and must find nothing amiss but in a stray trace of start-up code."""
    log = tools.check(f"/usr/lib/llvm-{version}/bin/perf2bolt", binary, "--pa", "-p", exported,
                      "-o", "app.fdata").stdout
    assert re.search(r"traces mismatching disassembled function contents: \d+ \(0\.0%", log), log
    rows = re.findall(r"^\d ([^/ ]+)\S* (\w+) \d ([^/ ]+)\S* (\w+) (\d+) (\d+)$",
                      (tools.directory / "app.fdata").read_text(), re.M)
    return [BoltEdge(source, int(at, 16), target, int(to, 16), int(missed), int(count))
            for source, at, target, to, missed, count in rows]


def bolt_entries(edges: list[BoltEdge]) -> Counter[str]:
    entries: Counter[str] = Counter()
    for edge in edges:
        if edge.target_offset == 0:
            entries[edge.target] += edge.count
    return entries


def profgen(tools: Tools, binary: Path, exported: Path, *options: Word) -> str:
    """The text of the profile, which it also leaves as `app.prof`, with plain names in it."""
    tools.check(LLVM / "llvm-profgen", "--binary", binary, "--unsymbolized-profile", exported,
                "--use-offset=0", "--format=text", "--output=app.prof", *options)
    text = (tools.directory / "app.prof").read_text()
    return re.sub(r"_ZL\d+(\w+)[vj]\.__uniq\.\d+", r"\1", text)


def llvm_entries(text: str) -> Counter[str]:
    """By function, or by context."""
    heads = re.findall(r"^(\S.*):\d+:(\d+)$", text, re.M)
    return Counter({name: int(count) for name, count in heads})


def llvm_call_lines(text: str) -> Counter[str]:
    """The counts of lines with one direct call. They come from ranges, and not from edges."""
    lines: Counter[str] = Counter()
    for count, callee in re.findall(r"^ +[\d.]+: (\d+) (\w+):\d+$", text, re.M):
        lines[callee] += int(count)
    return lines


def gcc_dump(tools: Tools, exported: Path, dump: str, source: str = "ratios.c") -> str:
    return tools.check("gcc", "-O2", f"-fauto-profile={exported}", "-c", SOURCES / source,
                       f"-fdump-{dump}=/dev/stdout").stdout


def calls_in(dump: str) -> Counter[str]:
    """The counts of the blocks with each direct call."""
    calls: Counter[str] = Counter()
    for count, block in re.findall(r"\[count: (\d+)\]:\n(.*?)\n\n", dump, re.S):
        calls.update({callee: int(count) for callee in re.findall(r"^  (\S+) \(", block, re.M)})
    return calls


def gcc_call_blocks(tools: Tools, exported: Path) -> Counter[str]:
    """As gcc has them before it inlines or clones."""
    return calls_in(gcc_dump(tools, exported, "ipa-afdo"))
