# SPDX-License-Identifier: BSD-2-Clause
"""Exact counts of conditional branches from callgrind, and the same figures from a profile."""

import bisect
import os
import re
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

# A file's real path, and an ELF virtual address in it.
Site = tuple[str, int]

CONDITIONAL_JUMP = re.compile(rb"[\x2e\x3e\x67\xf2]*([\x70-\x7f\xe0-\xe3]|\x0f[\x80-\x8f])")
CODE_SEGMENT = re.compile(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E")


@dataclass
class Branches:
    taken: Counter[Site]
    executed: Counter[Site]


def output_of(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@cache
def code_segments(path: str) -> list[tuple[int, ...]]:
    return [tuple(int(field, 16) for field in fields)
            for fields in CODE_SEGMENT.findall(output_of("readelf", "-lW", path))]


@cache
def contents(path: str) -> bytes:
    return Path(path).read_bytes()


def is_conditional_jump(path: str, address: int) -> bool:
    """Callgrind reports the repeats of a string instruction as jumps too."""
    return any(CONDITIONAL_JUMP.match(contents(path), address - start + offset)
               for offset, start, size in code_segments(path) if start <= address < start + size)


def count_exactly(command: list[str], environment: dict[str, str], folder: Path) -> Branches:
    output = folder / "callgrind.out"
    subprocess.run(["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={output}",
                    "--collect-jumps=yes", "--dump-instr=yes", "--dump-line=no",
                    "--compress-pos=no", "--compress-strings=no", "--skip-plt=no", *command],
                   env=environment, stdout=subprocess.DEVNULL, check=True)

    branches = Branches(Counter(), Counter())
    lines, path = iter(output.read_text().splitlines()), ""
    for line in lines:
        if line.startswith("ob="):
            path = os.path.realpath(line[len("ob="):])
        elif line.startswith("jcnd=") and os.path.isfile(path):
            taken, executed = line[len("jcnd="):].split()[0].split("/")
            address = int(next(lines).split()[0], 16)
            if is_conditional_jump(path, address):
                branches.taken[path, address] += int(taken)
                branches.executed[path, address] += int(executed)
    return branches


def site_of(place: dict[str, str]) -> Site | None:
    path, offset = place.get("file", ""), int(place.get("offset", "0"), 16)
    for start, address, size in code_segments(path) if path.startswith("/") else []:
        if start <= offset < start + size:
            return path, offset - start + address
    return None


def count_in_profile(profile: dict[str, Any],
                     sites: Counter[Site], measure: str) -> tuple[Counter[Site], Branches]:
    """All taken conditional branches; and for `sites`, how often ranges end at or pass them."""
    addresses: dict[str, list[int]] = defaultdict(list)
    for path, address in sorted(sites):
        addresses[path].append(address)

    edges: Counter[Site] = Counter()
    ranges = Branches(Counter(), Counter())
    for process in profile["processes"]:
        for edge in process["edges"]:
            if edge["type"] == "conditional" and (site := site_of(edge["from"])):
                edges[site] += edge[measure]
        for run in process["ranges"]:
            start, end = site_of(run["start"]), site_of(run["end"])
            if not start or not end:
                continue
            known = addresses[end[0]]
            ranges.taken[end] += run[measure]
            for address in known[bisect.bisect_left(known, start[1]):bisect.bisect(known, end[1])]:
                ranges.executed[end[0], address] += run[measure]
    return edges, ranges


@dataclass
class Accuracy:
    error: float  # of taken probabilities, in points, weighted by true executions
    overlap: float  # of the shares of taken conditional branches, in percent
    unseen: float  # the percentage of true executions at branches that no range reached


def compare(exact: Branches, profile: dict[str, Any], measure: str) -> Accuracy:
    """The measure is the field of edges and ranges that says how often they ran."""
    edges, ranges = count_in_profile(profile, exact.executed, measure)
    seen = {site: weight for site, weight in exact.executed.items() if ranges.executed[site]}
    error = sum(abs(weight * ranges.taken[site] / ranges.executed[site] - exact.taken[site])
                for site, weight in seen.items())
    sampled, true = edges.total(), exact.taken.total()
    return Accuracy(
        error=100 * error / sum(seen.values()),
        overlap=100 * sum(min(count / sampled, exact.taken[site] / true)
                          for site, count in edges.items()),
        unseen=100 * (1 - sum(seen.values()) / exact.executed.total()))
