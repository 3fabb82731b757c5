# SPDX-License-Identifier: BSD-2-Clause
"""The programs with planted problems, for the tests and the benchmark of `advise`."""

import re
from dataclasses import dataclass
from pathlib import Path

from .paths import PROGRAMS
from .workloads import output_of

SOURCES = PROGRAMS / "advise"


@dataclass(frozen=True)
class Problem:
    """A loop of planted.c."""
    name: str
    kind: str
    mended_by_twin: bool = True

    @property
    def twin(self) -> str:
        return f"{self.name}_twin"

    @property
    def mended(self) -> str:
        return self.twin if self.mended_by_twin else f"{self.name}_mended"

    @property
    def line(self) -> int:
        lines = (SOURCES / "planted.c").read_text().splitlines()
        return next(number for number, text in enumerate(lines, 1)
                    if re.search(rf"planted:.* {self.name} ", text))


PROBLEMS = (
    Problem("branch", "unpredictable_branch"),
    Problem("rare_branch", "unpredictable_branch"),
    Problem("two_sides", "unpredictable_branch"),
    Problem("busy_branch", "unpredictable_branch"),
    Problem("waiting_branch", "unpredictable_branch"),
    Problem("target", "unpredictable_target"),
    Problem("dispatch", "unpredictable_target"),
    Problem("short_loop", "short_loop"),
    Problem("longer_loop", "short_loop", mended_by_twin=False),
    Problem("one_target", "single_target", mended_by_twin=False),
    Problem("tiny_call", "small_callee", mended_by_twin=False),
    Problem("plt_call", "plt_call", mended_by_twin=False),
)

# What these cost depends on how a CPU overlaps its waits for memory, so no test expects them.
WAITING_PROBLEMS = (
    Problem("waiting_load", "unpredictable_branch"),
    Problem("waiting_test", "unpredictable_branch"),
)


def build_planted(folder: Path) -> Path:
    library, program = folder / "libplanted.so", folder / "planted"
    output_of("cc", "-O2", "-g", "-shared", "-fPIC", SOURCES / "library.c", "-o", library)
    output_of("cc", "-O2", "-g", SOURCES / "planted.c", library, "-o", program)
    return program


def build_scattered(program: Path, misled: bool, *flags: str) -> Path:
    output_of("cc", "-O2", "-g", f"-DEXPECTED={int(misled)}", *flags, SOURCES / "scattered.c",
              "-o", program)
    return program
