# SPDX-License-Identifier: BSD-2-Clause
"""What a process uses, as the kernel tells it."""

import re
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.process import Word

KIB = 1024


@dataclass(frozen=True)
class Memory:
    resident: int  # without the pages that the next two count
    bpf: int       # maps and programs, mapped or not
    rings: int

    @property
    def total(self) -> int:
        return self.resident + self.bpf + self.rings


def bpf_objects(pid: int) -> list[dict[str, str]]:
    """The fields of each map and program that the process holds, once each."""
    found = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(OSError):
            fields = dict(re.findall(r"^(\w+):\s*(.*)$", path.read_text(), re.M))
            if "memlock" in fields:
                found[fields.get("map_id"), fields.get("prog_id")] = fields
    return list(found.values())


def memory_of(pid: int) -> Memory:
    """Pages that libraries share with other processes count in full."""
    resident = rings = 0
    for name, size, rss in re.findall(r"^\w+-\w+ (.*)\nSize: +(\d+)(?s:.*?)^Rss: +(\d+)",
                                      Path(f"/proc/{pid}/smaps").read_text(), re.M):
        if "[perf_event]" in name:
            rings += int(size) * KIB
        elif "bpf-map" not in name:
            resident += int(rss) * KIB
    return Memory(resident, sum(int(fields["memlock"]) for fields in bpf_objects(pid)), rings)


def cpu_seconds(pid: int) -> float:
    """Of its living threads."""
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak: int  # resident bytes


def run_measured(*command: Word) -> Run:
    """GNU time stands between, since a child's peak would begin at this process's size."""
    began = time.monotonic()
    words: list[str | bytes] = [word if isinstance(word, bytes) else str(word) for word in command]
    result = subprocess.run(
        ["/usr/bin/time", "--format=%U %S %M", *words],
        stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 0, result.stderr
    user, system, peak = result.stderr.split()[-3:]
    return Run(time.monotonic() - began, float(user) + float(system), int(peak) * KIB)
