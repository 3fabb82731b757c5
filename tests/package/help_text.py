# SPDX-License-Identifier: BSD-2-Clause
"""What a user reads in --help, to hold the man pages and the completion against."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Help:
    command: str
    text: str

    @property
    def commands(self) -> list[str]:
        listing = self.text.partition("\nCommands:\n")[2].partition("\n\n")[0]
        return [line.split()[0] for line in listing.splitlines()]

    @property
    def options(self) -> dict[str, str]:
        """Each long option, with its whole line."""
        return {match[1]: match[0]
                for match in re.finditer(r"^  (?:-\w,|   ) (--[\w-]+).*", self.text, re.M)}


def read_helps(program: Path, *words: str) -> Iterator[Help]:
    """That of the command, and of all below it."""
    text = subprocess.check_output([program, *words, "--help"], text=True)
    page = Help(" ".join([program.name, *words]), text)
    yield page
    for command in page.commands:
        yield from read_helps(program, *words, command)
