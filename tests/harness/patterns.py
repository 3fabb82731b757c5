# SPDX-License-Identifier: BSD-2-Clause
"""programs/patterns.c, whose branches are as hard to predict as they were made to be."""

import json
import platform
import re
from pathlib import Path

import pytest

from .paths import PROGRAMS
from .process import Word
from .profile import Json
from .tools import Tools
from .workloads import compile_c, file_offsets, output_of

TRACING = ("--source", "lookahead", "--trace-every", "1", "-F", "999")


class Patterns:
    def __init__(self, tools: Tools) -> None:
        if platform.machine() != "x86_64":
            pytest.skip("look-ahead is for x86-64")
        self.tools = tools
        self.program = compile_c(PROGRAMS / "patterns.c", tools.directory / "patterns", "-O1")
        addresses = {name: int(address, 16) for address, name
                     in re.findall(r"^(\w+) [tT] (\w+)$", output_of("nm", self.program), re.M)}
        shift = file_offsets(self.program, "main").start - addresses["main"]
        self._branches = {address + shift: name.removesuffix("_branch")
                          for name, address in addresses.items() if name.endswith("_branch")}

    def record(self, milliseconds: int, *names: str) -> Path:
        """Each pattern gives about one trace for each of the milliseconds."""
        path = self.tools.profile_path
        self.tools.brprof("record", *TRACING, "-o", path, "--", self.program, milliseconds, *names)
        return path

    def by_name(self, rows: list[Json]) -> dict[str, Json]:
        """The rows whose `from` is a pattern's branch, in their order."""
        return {self._branches[offset]: row for row in rows
                if row["from"].get("file") == str(self.program)
                and (offset := int(row["from"]["offset"], 16)) in self._branches}

    def estimates(self, *source: Word) -> dict[str, Json]:
        report = self.tools.brprof("report", "--json", "-v", "mispredictions", "-n", 9999, *source)
        return self.by_name(json.loads(report.stdout)["views"]["mispredictions"]["rows"])
