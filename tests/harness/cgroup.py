# SPDX-License-Identifier: BSD-2-Clause
"""A cgroup that belongs to one test."""

import os
from pathlib import Path

from .process import Process, Word
from .tools import Tools
from .waiting import wait_for


def own_cgroup() -> Path | None:
    """The directory of this process's cgroup, if version 2 is mounted and may be written."""
    mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()
              if line.split()[2] == "cgroup2"]
    own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
    return Path(mounts[0], own) if mounts and os.access(Path(mounts[0], own), os.W_OK) else None


class Cgroup:
    def __init__(self, tools: Tools, parent: Path) -> None:
        self._tools = tools
        # A slice, so that what is below it can be a unit.
        self.path = parent / f"{tools.directory.name}.slice"
        self.path.mkdir()

    def start(self, below: str, *command: Word) -> Process:
        """Run the command in a cgroup below this one."""
        (self.path / below).mkdir(parents=True, exist_ok=True)
        return self._tools.start("sh", "-c", 'echo $$ > "$0" && exec "$@"',
                                 self.path / below / "cgroup.procs", *command)

    def close(self) -> None:
        (self.path / "cgroup.kill").write_text("1")
        wait_for(lambda: "populated 0" in (self.path / "cgroup.events").read_text(),
                 "an empty cgroup")
        for directory, _, _ in os.walk(self.path, topdown=False):
            os.rmdir(directory)
