# SPDX-License-Identifier: BSD-2-Clause
"""Builds the programs that tests profile, and asks binutils about them."""

import re
import subprocess
from pathlib import Path

FLAGS = ("-O0", "-g", "-D_GNU_SOURCE", "-fno-omit-frame-pointer", "-pthread", "-Wl,--build-id")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def compile_c(source: Path, program: Path, *flags: str) -> Path:
    """The flags come after FLAGS, and so override them."""
    output_of("cc", *FLAGS, source, *flags, "-o", program)
    program.chmod(0o755)
    return program


def build_id(program: Path) -> str:
    found: list[str] = re.findall(r"Build ID: (\w+)", output_of("readelf", "--notes", program))
    return found[0]


def file_offsets(program: Path, function: str) -> range:
    """Where the function's code lies in the file."""
    symbol = re.search(rf"^(\w+) (\w+) [tT] {function}$", output_of("nm", "-S", program), re.M)
    text = re.search(r" \.text +PROGBITS +(\w+) (\w+)", output_of("readelf", "-SW", program))
    assert symbol and text
    start = int(symbol[1], 16) - int(text[1], 16) + int(text[2], 16)
    return range(start, start + int(symbol[2], 16))
