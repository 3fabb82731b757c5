# SPDX-License-Identifier: BSD-2-Clause
"""brprof on the test PMU: it records in the guest, and its profile is read on the host."""

import json
import re
import signal
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.guests.cache import cached
from harness.guests.guest import Guest
from harness.guests.host import SOURCES, run_tool
from harness.guests.pmu import Event, Pmu
from harness.guests.process import Process
from harness.guests.script import Sample
from .served import BRPROF, START_TIMEOUT

Json = dict[str, Any]

ARENA = 0x20000000  # a page of the subject's code
KERNEL = 0xffffffff81000000
ROUNDS = 10  # how often a script is played
FREQUENCY = 50  # on a busy host, a guest has little time for more interrupts
LISTEN = "127.0.0.1:10093"

# From linux/perf_event.h.
TYPE_HARDWARE, TYPE_RAW = 0, 4
CYCLES, BRANCH_MISSES = 0, 5
USER_BIT, KERNEL_BIT, ANY, COND, CALL_STACK = 1 << 0, 1 << 1, 1 << 3, 1 << 10, 1 << 11
NO_FLAGS, NO_CYCLES, TYPE_SAVE, COUNTERS = 1 << 14, 1 << 15, 1 << 16, 1 << 19

ENDS = {"edges": ("from", "to"), "ranges": ("start", "end")}


def build_subject(compiler: Sequence[str] = ("cc",)) -> Path:
    source = SOURCES / "programs/subject.c"
    command = [*compiler, "-O1", "-Wall", "-Wextra", "-Werror", "-no-pie",
               f"-Wl,--section-start=.arena={ARENA:#x}"]

    def fill(directory: Path) -> None:
        run_tool(*command, "-o", directory / "subject", source)

    return cached("subject", [source, *command], fill) / "subject"


def install_subject(guest: Guest, compiler: Sequence[str] = ("cc",)) -> str:
    guest.write("/tmp/subject", build_subject(compiler).read_bytes(), 0o755)
    return "/tmp/subject"


def address(place: Json) -> int:
    return int(place["address"], 16)


class Profile:
    def __init__(self, document: Json) -> None:
        self.json = document
        self.totals: Json = document["totals"]
        self.window: Json = document["windows"][0]
        dropped = sum(self.totals["dropped"].values())
        assert self.totals["entries"] == self.totals["branches"] + dropped

    def all(self, kind: str) -> list[Json]:
        return [item for process in self.json["processes"] for item in process[kind]]

    def table(self, kind: str, *fields: str) -> dict[tuple[int, ...], Json]:
        """Those of the fields that the "edges" or "ranges" have, by their two addresses."""
        return {tuple(address(item[end]) for end in ENDS[kind]):
                {field: item[field] for field in fields if field in item}
                for item in self.all(kind)}

    def counts(self, kind: str) -> dict[tuple[int, ...], int]:
        return {ends: row["count"] for ends, row in self.table(kind, "count").items()}

    def stacks(self, field: str = "samples") -> Counter[tuple[int, ...]]:
        sums: Counter[tuple[int, ...]] = Counter()
        for stack in self.all("stacks"):
            sums[tuple(map(address, stack["frames"]))] += stack.get(field, 0)
        return +sums


class Recorded(Profile):
    """A profile file, with what its writer said and the events that it had open."""

    def __init__(self, path: Path, log: str = "", events: Sequence[Event] = ()) -> None:
        super().__init__(json.loads(run_tool(BRPROF, "export", "--format", "json", "-i", path)))
        self.path = path
        self.log = log
        self.events = events

    def report(self, view: str) -> str:
        return run_tool(BRPROF, "report", self.path, "--verbose", "--view", view).decode()

    def rows(self, view: str) -> list[list[str]]:
        """The cells of the rows in a view's table, without the mark of a thin figure."""
        return [line.split() for line in self.report(view).replace("~", " ").splitlines()
                if re.match(r" +[\d.]+% ", line)]


def start_recording(guest: Guest, *options: str) -> Process:
    (guest.shared / "profile").unlink(missing_ok=True)
    recorder = guest.start([BRPROF, "record", "-o", guest.shared / "profile", *options])
    recorder.wait_for_output("sampling with", START_TIMEOUT)
    return recorder


def finish_recording(guest: Guest, recorder: Process, events: Sequence[Event] = ()) -> Recorded:
    result = recorder.wait(START_TIMEOUT)
    assert result.status == 0, result.stderr
    return Recorded(guest.shared / "profile", result.stderr, events)


def play(pmu: Pmu, script: Sequence[Sample], excluded: int = 0) -> None:
    """Play it to the subject. So many of its samples are in a mode that the event excludes."""
    pmu.play(script, comm="subject", limit=ROUNDS * len(script))
    pmu.wait_for_samples(ROUNDS * (len(script) - excluded))


def record_script(guest: Guest, pmu: Pmu, script: Sequence[Sample], *options: str,
                  excluded: int = 0) -> Recorded:
    """The subject starts to spin only once the programs are loaded, which it would slow."""
    recorder = start_recording(guest, "-F", str(FREQUENCY), *options, "--", install_subject(guest))
    recorder.wait_for_output("spinning")
    play(pmu, script, excluded)
    events = pmu.events()
    recorder.signal(signal.SIGTERM)
    return finish_recording(guest, recorder, events)


def refusal(guest: Guest, *options: str) -> str:
    """What `brprof record` says as it fails."""
    scope = [] if "--all" in options else ["--", "true"]
    result = guest.run([BRPROF, "record", "-o", "/tmp/refused", *options, *scope], START_TIMEOUT)
    assert result.status == 1, result.stderr
    return result.stderr


def metrics(guest: Guest) -> dict[str, float]:
    """The series of a daemon that listens on LISTEN, by their names with their labels."""
    page = guest.check(["busybox", "wget", "-qO-", f"http://{LISTEN}/metrics"])
    lines = [line.rsplit(" ", 1) for line in page.splitlines() if not line.startswith("#")]
    return {series: float(value) for series, value in lines}
