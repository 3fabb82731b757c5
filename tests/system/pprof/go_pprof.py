# SPDX-License-Identifier: BSD-2-Clause
"""What `go tool pprof` reads in a profile."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from harness.tools import Tools


def run_pprof(tools: Tools, *arguments: str | Path) -> str:
    home = str(tools.directory)
    return tools.check("go", "tool", "pprof", "-symbolize=none", *arguments,
                       env={"HOME": home, "PPROF_TMPDIR": home}).stdout


@dataclass
class Location:
    address: int
    functions: list[str]  # innermost first
    lines: list[str]


@dataclass
class Sample:
    values: dict[str, int]
    locations: list[int]
    labels: dict[str, str] = field(default_factory=dict)


class Pprof:
    """`source` is a file or a URL."""

    def __init__(self, tools: Tools, source: str | Path) -> None:
        self.text = run_pprof(tools, "-raw", source)
        self.header, samples, locations, self.mappings = re.split(
            r"^(?:Samples:|Locations|Mappings)\n", self.text, flags=re.M)
        types, *rows = samples.splitlines()
        self.types = types.replace("[dflt]", "").split()
        self.samples: list[Sample] = []
        self.locations: dict[int, Location] = {}
        for row in rows:
            self._take_sample_line(row)
        for number, address, rest in re.findall(
                r"^ *(\d+): (0x\w+) (?:M=\d+ )?(.*(?:\n {13}.*)*)", locations, re.M):
            lines = re.findall(r"^ *(.*) (\S*:\d+)(?::\d+)? s=\d+", rest, re.M)
            self.locations[int(number)] = Location(
                int(address, 16), [name for name, _ in lines], [line for _, line in lines])

    def _take_sample_line(self, row: str) -> None:
        if numbers := re.fullmatch(r"([ \d]+): ([ \d]*)", row):
            names = [name.partition("/")[0] for name in self.types]
            self.samples.append(Sample(dict(zip(names, map(int, numbers[1].split()))),
                                       list(map(int, numbers[2].split()))))
        else:
            self.samples[-1].labels.update(re.findall(r"(\w+):\[(.*?)\](?: |$)", row))

    def total(self, measure: str) -> int:
        return sum(sample.values[measure] for sample in self.samples)

    def stacks(self) -> Counter[tuple[str, ...]]:
        """Samples by their functions, from the innermost."""
        sums: Counter[tuple[str, ...]] = Counter()
        for sample in self.samples:
            sums[tuple(name for number in sample.locations
                       for name in self.locations[number].functions)] += sample.values["samples"]
        return sums

    def samples_in(self, function: str) -> int:
        return sum(count for stack, count in self.stacks().items() if function in stack)
