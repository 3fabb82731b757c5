# SPDX-License-Identifier: BSD-2-Clause
"""Builds subject.c, and reads its stacks from a JSON export."""

import subprocess
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .paths import PROGRAMS

Json = dict[str, Any]

SOURCES = PROGRAMS / "unwind"
FLAGS = ("-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread")

CUT = "(cut)"
START = "main _start"
LINKS = " ".join(f"link_{number}" for number in range(15, 1, -1))

# The subject's own functions in each scene, innermost first, as its source has them.
SCENES = {
    "twenty": f"spin {LINKS} twenty {START}",
    "signalled": f"spin handle trap_at_entry signalled {START}",
    "signalled_barely": f"spin handle bare_restorer trap_at_entry signalled_barely {START}",
    "realigned": f"spin link_15 realigned {START}",
    "never_returning": f"spin call_last never_returning {START}",
    "threaded": "spin in_thread",
    "undescribed": f"spin link_15 chained undescribed {START}",
    "near_device": f"spin near_device {START}",
    "generated": f"spin link_15 generated {START}",
}


def build(program: Path, *more: str | Path) -> Path:
    subprocess.run(["cc", *FLAGS, SOURCES / "subject.c", SOURCES / "frames.S", *more,
                    "-o", program], check=True)
    return program


def build_padded(program: Path, functions: int, rows_each: int) -> Path:
    """With code that never runs. Its table is slow to make if a function has many rows."""
    source = program.with_suffix(".s")
    source.write_text(f"""
        .rept {functions}
        .cfi_startproc
        .rept {rows_each // 2}
        push %rax; .cfi_adjust_cfa_offset 8
        pop %rax; .cfi_adjust_cfa_offset -8
        .endr
        ret
        .cfi_endproc
        .endr
        .section .note.GNU-stack, "", @progbits
    """)
    return build(program, source)


def user_frames(stack: Json) -> list[Json]:
    return [frame for frame in stack["frames"] if frame["context"] == "user"]


def stacks_of(document: Json) -> list[Json]:
    """Those with a user part."""
    return [stack for process in document["processes"] for stack in process["stacks"]
            if user_frames(stack)]


def paths(document: Json, program: Path, leaf: Callable[[Json], bool]) -> Counter[str]:
    """The program's own functions in each stack whose innermost user frame is such a leaf."""
    found: Counter[str] = Counter()
    for stack in stacks_of(document):
        frames = user_frames(stack)
        if leaf(frames[0]):
            names = [frame.get("symbol", "?") for frame in frames
                     if frame.get("file") == str(program)]
            found[" ".join(names + [CUT] * stack.get("truncated", False))] += stack["samples"]
    return found


def paths_to(document: Json, program: Path, function: str = "spin") -> Counter[str]:
    return paths(document, program, lambda leaf: leaf.get("symbol") == function)


def lost(document: Json, reason: str) -> int:
    return int(document["totals"].get("lost", {}).get(reason, 0))
