# SPDX-License-Identifier: BSD-2-Clause
"""Builds programs/optimize/ratios.c in every way, records it, and makes up recordings of it."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.paths import PROGRAMS
from harness.process import Word
from harness.recording import PID, Entry, Event, Recording
from harness.tools import Tools
from harness.workloads import build_id, output_of

SOURCES = PROGRAMS / "optimize"
LLVM = Path("/usr/lib/llvm-19/bin")
CLANG = (str(LLVM / "clang"), "-g", "-fdebug-info-for-profiling")
COMPILERS = {
    "clang": CLANG,
    "probes": (*CLANG, "-fpseudo-probe-for-profiling"),
    "gcc-4": ("gcc", "-gdwarf-4"),
    "gcc-5": ("gcc", "-gdwarf-5"),
}
KINDS = {"pie": ("-fpie", "-pie"), "fixed": ("-fno-pie", "-no-pie"), "shared": ("-fpic", "-shared")}
LOAD_BIAS = 0x555500000000


@dataclass(frozen=True)
class Instruction:
    address: int
    function: str
    text: str


@dataclass(frozen=True)
class Build:
    program: Path
    binary: Path  # the file with ratios.c in it

    @cached_property
    def instructions(self) -> list[Instruction]:
        listing = output_of("objdump", "-d", "--no-show-raw-insn", self.binary)
        found, function = [], ""
        for label, address, text in re.findall(r"^\w+ <(.*)>:|^ *(\w+):\t(.*)", listing, re.M):
            function = label or function
            if address:
                found.append(Instruction(int(address, 16), function, text))
        return found

    def find(self, function: str, pattern: str = "", after: int = 0) -> int:
        """The address of the first such instruction, or of one that follows it."""
        index = next(i for i, found in enumerate(self.instructions)
                     if found.function == function and re.search(pattern, found.text))
        return self.instructions[index + after].address

    def running(self, *events: Event, pid: int = PID, path: str | None = None,
                identity: str | None = None) -> Recording:
        """A recording in which a process has the binary mapped at LOAD_BIAS."""
        recording = Recording(*events)
        recording.exec("app", pid)
        headers = output_of("readelf", "-lW", self.binary)
        for offset, address in re.findall(r"LOAD +(\w+) (\w+) .* R E", headers):
            recording.map(LOAD_BIAS + int(address, 16) & -4096, 0x2000, path or str(self.binary),
                          int(offset, 16) & -4096, pid,
                          build_id(self.binary) if identity is None else identity)
        return recording

    def call_and_return(self, caller: str, callee: str, **flags: bool) -> list[Entry]:
        """Two entries without types, the newest first."""
        call = f"call.*<{callee}>"
        pairs = [(self.find(callee, "ret"), self.find(caller, call, after=1)),
                 (self.find(caller, call), self.find(callee))]
        return [Entry(LOAD_BIAS + source, LOAD_BIAS + target,
                      mispredicted=flags.get("mispredicted", False),
                      predicted=flags.get("predicted", False)) for source, target in pairs]


def build(folder: Path, compiler: str, linker: str, kind: str, *flags: str) -> Build:
    folder.mkdir()
    command = [*COMPILERS[compiler], f"-B{LLVM}", f"-fuse-ld={linker}", "-O2",
               "-Wl,--build-id,--emit-relocs", *flags]
    program, library = folder / "app", folder / "libratios.so"
    if kind != "shared":
        output_of(*command, *KINDS[kind], SOURCES / "main.c", SOURCES / "ratios.c", "-o", program)
        return Build(program, program)
    output_of(*command, *KINDS[kind], SOURCES / "ratios.c", "-o", library)
    output_of(*command, SOURCES / "main.c", library, "-o", program)
    return Build(program, library)


def record(tools: Tools, *programs: Path, options: tuple[Word, ...] = ()) -> None:
    """About 2,000 samples of each: a tolerance of 0.05 is over five standard deviations."""
    tools.brprof("record", "--source=lookahead", "-F", 4999, "--trace-every=2", *options,
                 "-o", tools.profile_path,
                 "--", "sh", "-c", 'for program; do "$program" 400; done', "-", *programs)
