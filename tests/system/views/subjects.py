# SPDX-License-Identifier: BSD-2-Clause
"""Profiles whose every count is known, and ways to read brprof's views of them."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.paths import PROGRAMS
from harness.process import Word
from harness.recording import Context, Entry, Recording, Type
from harness.tools import Tools
from harness.workloads import build_id, file_offsets, output_of

SOURCES = PROGRAMS / "views"
BASE = 0x400000
ROUNDS, ROWS, COLUMNS = 40, 3, 5

Json = dict[str, Any]


def link(source: Path, program: Path, *flags: str, compiler: str = "cc") -> Path:
    output_of(compiler, "-g", "-nostdlib", "-static", "-Wl,--build-id,-e,0", *flags, source,
              "-o", program)
    return program


def line_with(source: Path, words: str) -> int:
    [number] = [number for number, line in enumerate(source.read_text().splitlines(), 1)
                if words in line]
    return number


def offsets_of_labels(program: Path, function: str) -> dict[str, int]:
    """Where each label of the code lies in the file. `function` is any one that has a size."""
    addresses = {name: int(address, 16) for address, name in
                 re.findall(r"^(\w+) [tT] (\S+)$", output_of("nm", program), re.M)}
    shift = file_offsets(program, function).start - addresses[function]
    return {name: address + shift for name, address in addresses.items()}


def running(program: Path, name: str | bytes = "app") -> Recording:
    """A recording in which the program's first byte is at BASE."""
    recording = Recording()
    recording.exec(name)
    recording.map(BASE, program.stat().st_size, str(program), build_id=build_id(program))
    return recording


def save(tools: Tools, recording: Recording, *options: Word) -> Path:
    tools.brprof("import", "-o", tools.profile_path, *options, tools.write("perf.data", recording))
    return tools.profile_path


def view(tools: Tools, profile: Path, name: str, *options: Word) -> list[Json]:
    report = tools.brprof("report", "-i", profile, "--json", "-v", name, "-n", 10**6, *options)
    rows: list[Json] = json.loads(report.stdout)["views"][name]["rows"]
    return rows


def annotation(tools: Tools, profile: Path, *arguments: Word) -> Json:
    functions: list[Json] = json.loads(
        tools.brprof("annotate", "-i", profile, "--json", *arguments).stdout)["functions"]
    [function] = functions
    return function


def instructions(function: Json) -> dict[int, Json]:
    return {int(instruction["offset"], 16): instruction
            for block in function["blocks"] for instruction in block["instructions"]}


def offset(place: Json) -> int:
    return int(place["offset"], 16)


class Walk:
    """A profile of ROUNDS rounds through walk.s, each in one sample in `main`.

    Under `often` the decision is taken three times in four, and then mispredicted one time in
    three; under `never` it is not taken. The dispatch goes to `add` three times in four. Every
    range takes 6 cycles. There are as many samples in `decide`, and twice as many in `nest`.
    """

    def __init__(self, tools: Tools, typed: bool = True) -> None:
        self.source = Path(shutil.copy(SOURCES / "walk.s", tools.directory))
        self.program = link(self.source, tools.directory / "walk")
        self._typed = typed
        self.at = offsets_of_labels(self.program, "main")
        self.at["dispatch"] = self.at["after_nest"]

        self.recording = running(self.program, "walk")
        for number in range(ROUNDS):
            self.recording.sample(list(self._round(number))[::-1], self._frames("again"))
        for _ in range(ROUNDS):
            self.recording.sample([], self._frames("column", "after_nest"), times=2)
            self.recording.sample([], self._frames("decision", "leave_often", "after_often"))
        self.profile = save(tools, self.recording).rename(tools.directory / "walk.brprof")

    def _frames(self, *labels: str) -> list[int]:
        return [Context.USER, *(BASE + self.at[label] for label in labels)]

    def _branch(self, source: str, target: str, kind: Type, missed: bool = False) -> Entry:
        return Entry(BASE + self.at[source], BASE + self.at[target],
                     kind if self._typed else Type.UNKNOWN, missed, not missed, cycles=6)

    def _round(self, number: int) -> Iterator[Entry]:
        yield self._branch("after_dispatch", "again", Type.JUMP)
        for site, caller in ("again", "often"), ("after_often", "never"):
            yield self._branch(site, caller, Type.CALL)
            yield self._branch(caller, "decide", Type.CALL)
            if caller == "often" and number % 4:
                yield self._branch("decision", "decided", Type.COND, missed=number % 4 == 1)
            yield self._branch("decided", f"leave_{caller}", Type.RETURN)
            yield self._branch(f"leave_{caller}", f"after_{caller}", Type.RETURN)

        yield self._branch("after_never", "nest", Type.CALL)
        for row in range(1, ROWS + 1):
            yield from [self._branch("next_column", "column", Type.COND)] * (COLUMNS - 1)
            yield from [self._branch("next_row", "row", Type.COND)] * (row < ROWS)
        yield self._branch("leave_nest", "after_nest", Type.RETURN)

        target = "add" if number % 4 else "subtract"
        yield self._branch("dispatch", target, Type.INDIRECT_CALL)
        yield self._branch(target, "after_dispatch", Type.RETURN)
        yield self._branch("after_dispatch", "again", Type.JUMP)
