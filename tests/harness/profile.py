# SPDX-License-Identifier: BSD-2-Clause
"""The JSON export, read for comparison."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

Json = dict[str, Any]
Addresses = tuple[int, ...]

ENDS = {"edges": ("from", "to"), "ranges": ("start", "end")}


def address(place: Json) -> int:
    return int(place["address"], 16)


def addresses(places: Iterable[Json]) -> Addresses:
    return tuple(map(address, places))


def symbols(places: Iterable[Json]) -> list[str | None]:
    return [place.get("symbol") for place in places]


def check_totals(totals: Json) -> None:
    assert totals["entries"] == totals["branches"] + sum(totals["dropped"].values()), totals


class Profile:
    """Making one checks the sums that hold in every profile. `log` is what its writer said."""

    def __init__(self, document: Json, log: str = "") -> None:
        self.json = document
        self.log = log
        self.totals: Json = document["totals"]
        self.processes: list[Json] = document["processes"]
        self._check_sums()

    def _check_sums(self) -> None:
        check_totals(self.totals)
        assert sum(edge["count"] for edge in self.all("edges")) == self.totals["branches"]
        for item in self.all("edges") + self.all("ranges"):
            if "by_caller" in item:
                assert sum(row["count"] for row in item["by_caller"]) == item["count"], item

    def all(self, kind: str) -> list[Json]:
        """The "edges", "ranges" or "stacks" of every process."""
        return [item for process in self.processes for item in process[kind]]

    def process(self, **fields: object) -> Json:
        """The one process with these fields."""
        found = [process for process in self.processes
                 if all(process.get(name) == value for name, value in fields.items())]
        assert len(found) == 1, [(process.get("pid"), process.get("comm")) for process in found]
        return found[0]

    def pids(self) -> set[int]:
        return {process["pid"] for process in self.processes}

    def counts(self, kind: str, field: str = "count") -> Counter[Addresses]:
        """A field of the "edges" or "ranges", summed by their two addresses."""
        sums: Counter[Addresses] = Counter()
        for item in self.all(kind):
            sums[addresses(item[end] for end in ENDS[kind])] += item.get(field, 0)
        return +sums

    def by_caller(self, kind: str) -> Counter[tuple[Addresses, Addresses]]:
        """The counts of the "edges" or "ranges", by their two addresses and their callers."""
        sums: Counter[tuple[Addresses, Addresses]] = Counter()
        for item in self.all(kind):
            ends = addresses(item[end] for end in ENDS[kind])
            for row in item["by_caller"]:
                sums[ends, addresses(row["callers"])] += row["count"]
        return sums

    def stacks(self) -> Counter[Addresses]:
        sums: Counter[Addresses] = Counter()
        for stack in self.all("stacks"):
            sums[addresses(stack["frames"])] += stack["samples"]
        return sums

    def threads(self) -> Counter[str | None]:
        """The samples of the stacks, by their thread's name."""
        sums: Counter[str | None] = Counter()
        for stack in self.all("stacks"):
            sums[stack.get("thread")] += stack["samples"]
        return sums

    def samples_in(self, symbol: str) -> int:
        """How many samples have the function anywhere in their stack."""
        return sum(stack["samples"] for stack in self.all("stacks")
                   if symbol in symbols(stack["frames"]))
