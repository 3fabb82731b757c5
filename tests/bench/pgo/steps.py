# SPDX-License-Identifier: BSD-2-Clause
"""The steps of optimizing one program. A result is kept, and made again when an input changes."""

import re
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from harness.guests.cache import cached
from harness.guests.host import run_tool
from harness.optimize.gcov import EMPTY_GCC_PROFILE, with_unpadded_names
from .programs import Program

LLVM = Path("/usr/lib/llvm-19/bin")
BOLT = Path("/usr/lib/llvm-22/bin")
PERF_FREQUENCY = "4999"
BOLT_FLAGS = ["-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
              "-split-all-cold"]

Word = str | Path


class Steps:
    """Among the arguments of a step, a Path stands for that file's contents."""

    def __init__(self, program: Program, brprof: Path) -> None:
        self.program = program
        self.brprof = brprof

    def make(self, step: str, inputs: list[Word], write: Callable[[Path], object]) -> Path:
        name = self.program.name

        def fill(folder: Path) -> None:
            write(folder / name)

        return cached(f"{name}-{step}", inputs, fill) / name

    def run(self, step: str, *command: Word) -> Path:
        """In the command, OUT is the file to make."""
        def write(out: Path) -> None:
            run_tool(*(str(word).replace("OUT", str(out)) for word in command), cwd=out.parent)

        return self.make(step, list(command), write)

    def compile(self, compiler: Word, *flags: str) -> Path:
        return self.run("build", compiler, "-O2", "-w", "-fno-pie", "-no-pie", *flags,
                        "-Wl,--emit-relocs", *self.program.build, "-o", self.program.name)

    def strip(self, binary: Path, how: str = "--strip-all") -> Path:
        return self.run("strip", LLVM / "llvm-strip", how, binary, "-o", "OUT")

    def record(self, binary: Path) -> Path:
        """As in production, a stripped copy runs. All settings are the defaults."""
        runs = self.program.serve_runs
        loop = ["sh", "-ec", f'for _ in $(seq {runs}); do "$@"; done', "-"] if runs > 1 else []
        return self.run("record", str(self.brprof), "record", "--source=lookahead", "-o", "OUT",
                        "--", *loop, self.strip(binary), *self.program.serve)

    def optimize(self, binary: Path, tool: str, ran: Path | None = None) -> Path:
        """The result is kept by its contents, so that a new brprof need not mean new builds."""
        earlier: list[Word] = ["--ran", ran] if ran else []
        result = self.run("optimize", "env", f"PATH={BOLT}", self.brprof, "optimize", binary,
                          "--with", tool, *earlier, "-i", self.record(ran or binary), "-o", "OUT")
        return self.make("result", [result], lambda out: shutil.copy(result, out))

    def perf(self, binary: Path) -> Path:
        return self.run("perf", "perf", "record", "-N", "-e", "cpu-clock:u", "-F", PERF_FREQUENCY,
                        "-o", "OUT", "--", binary, *self.program.train)

    def perf_addresses(self, binary: Path) -> Counter[int]:
        script = run_tool("perf", "script", "-i", self.perf(binary), "-F", "ip,dso").decode()
        found = re.findall(rf"(\w+) \({re.escape(str(binary))}\)", script)
        return Counter(int(address, 16) for address in found)

    def text(self, lines: list[str]) -> Path:
        content = "".join(f"{line}\n" for line in lines)
        return self.make("text", [content], lambda out: out.write_text(content))

    def perf2bolt(self, binary: Path, *input: Word) -> Path:
        return self.run("fdata", BOLT / "perf2bolt", binary, *input, "-o", "OUT")

    def bolt(self, binary: Path, data: Path) -> Path:
        return self.run("bolt", BOLT / "llvm-bolt", binary, "-data", data, *BOLT_FLAGS, "-o", "OUT")

    def bolt_instrumented(self, binary: Path) -> Path:
        counting = self.run("bolt", BOLT / "llvm-bolt", binary, "-instrument", "-o", "OUT",
                            f"-instrumentation-file={self.program.name}")
        return self.run("train", counting, *self.program.train)

    def profgen(self, binary: Path, raw: Path) -> Path:
        return self.run("profgen", LLVM / "llvm-profgen", "--binary", binary, "--use-offset=0",
                        "--unsymbolized-profile", raw, "--output=OUT")

    def create_gcov(self, binary: Path, text: Path) -> Path:
        padded = self.run("gcov", "create_gcov", "--binary", binary, "--profiler=text",
                          "--profile", text, "--use_lbr=false", "--gcov_version=2", "--gcov=OUT")

        return self.make("names", [padded],
                         lambda out: out.write_bytes(with_unpadded_names(padded.read_bytes())))

    def empty_gcc_profile(self) -> Path:
        return self.make("empty", [], lambda out: out.write_bytes(EMPTY_GCC_PROFILE))
