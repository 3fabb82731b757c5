# SPDX-License-Identifier: BSD-2-Clause
"""What the fault tests do to a daemon, and how they look at its history from outside."""

import errno
import json
import mmap
import os
import signal
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.daemon import Daemon
from harness.process import Process, Word
from harness.recording import Recording, running_app
from harness.tools import Tools
from harness.waiting import PATIENCE, wait_for

STACKS = ("--source", "stacks", "-F", 999)
BRISK = (*STACKS, "--flush-interval", "100ms")
SECOND = 10**9
DAY = 86400


def recording_of(samples: int) -> Recording:
    recording = running_app()
    recording.sample(times=samples)
    return recording


def query(path: Path, statement: str) -> list[Any]:
    with closing(sqlite3.connect(f"file:{path}?mode=rw", PATIENCE, uri=True)) as database:
        with database:
            return database.execute(statement).fetchall()


def stored_samples(daemon: Daemon) -> int:
    """On a slow disk, the daemon is ready before its first writer has made the tables."""
    history = daemon.state / "history.db"
    if not history.exists() or not query(history, "SELECT * FROM sqlite_master"):
        return 0
    return int(query(history, "SELECT total(samples) FROM counts")[0][0])


def limits(daemon: Daemon) -> dict[str, float]:
    return daemon.metrics().by("brprof_limit_reached_total", "limit")


def wait_for_growth(daemon: Daemon, metric: str, by: int = 1) -> None:
    goal = daemon.metrics()[metric] + by
    wait_for(lambda: daemon.metrics()[metric] >= goal, f"{metric} to reach {goal}")


@contextmanager
def stopped(daemon: Daemon) -> Iterator[None]:
    """All that happens meanwhile has to fit its tables and queues, and reaches it at once."""
    daemon.process.signal(signal.SIGSTOP)
    try:
        wait_for(lambda: state_of(daemon.process.pid) == "T", "the daemon to stop")
        yield
    finally:
        daemon.process.signal(signal.SIGCONT)


def state_of(pid: int) -> str:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def processes() -> Iterator[tuple[int, str, int, int]]:
    """The pid, state, parent and process group of each."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            status = Path(f"/proc/{pid}/stat").read_text()
            state, parent, group = status.rpartition(")")[2].split()[:3]
            yield int(pid), state, int(parent), int(group)


def children(pid: int) -> list[int]:
    return [child for child, _, parent, _ in processes() if parent == pid]


def group_has_ended(leader: int) -> bool:
    return all(state in "ZX" for _, state, _, group in processes() if group == leader)


def bpf_objects(pid: int) -> set[tuple[str, int]]:
    """The programs, maps and links that a process holds."""
    found = set()
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(OSError):
            for name, _, value in (line.partition("_id:") for line in info.read_text().split("\n")):
                if name in ("prog", "map", "link"):
                    found.add((name, int(value)))
    return found


def bpftool(tools: Tools, *arguments: Word) -> Any:
    """It fails if an object goes while it lists them, and has printed the others even so."""
    return json.loads(tools.run("/usr/sbin/bpftool", "--json", *arguments).stdout)


def loaded_bpf_objects(tools: Tools) -> set[tuple[str, int]]:
    return {(kind, item["id"]) for kind in ("prog", "map", "link")
            for item in bpftool(tools, kind) if "id" in item}


class Worker:
    """A process that works only when told to, so that a test knows when the counts are final."""

    ROUNDS = 200

    def __init__(self, process: Process) -> None:
        self.process = process
        self.pid = process.pid
        self._waits = 1
        process.wait_for_output("waiting")

    @classmethod
    def command(cls, spin: Path, step: str = "main=40") -> list[Word]:
        return [spin, *["wait", step] * cls.ROUNDS]

    @classmethod
    def start(cls, tools: Tools, spin: Path, step: str = "main=40") -> "Worker":
        return cls(tools.start(*cls.command(spin, step)))

    def work(self) -> None:
        self._waits += 1
        self.process.tell()
        self.process.wait_for_output("waiting", self._waits)


def settled_samples(daemon: Daemon) -> int:
    """The daemon's total, once it has drained all that was sampled so far."""
    drains = int(daemon.status()["tables"]["drains"])
    wait_for(lambda: int(daemon.status()["tables"]["drains"]) > drains, "a drain")
    return int(daemon.status()["totals"]["samples"])


def wait_for_history(daemon: Daemon, samples: int) -> None:
    """Queries must come to this total. They may trail it while names are read, but not pass it."""
    def arrived() -> bool:
        found = int(daemon.profile().totals["samples"])
        assert found <= samples
        return found == samples

    wait_for(arrived, f"{samples} samples in the history")


class Meddler:
    """Sets the knobs of meddle.c, for a daemon that is started with `env`."""

    (DATE_SHIFT, SLEPT, HOLD_LOADS, LOADS_HELD, BURDEN, HURRY, SKIPPED, FEIGNED,
     FATAL_WRITE, UPKEEP) = range(10)

    def __init__(self, tools: Tools, library: Path) -> None:
        path = tools.write("knobs", bytes(128))
        with open(path, "r+b") as file:
            self.knobs = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self.env = {"LD_PRELOAD": str(library), "MEDDLE_FILE": str(path),
                    "ASAN_OPTIONS": "verify_asan_link_order=0"}


RESERVE_SIZE = 1 << 20


class SmallDisk:
    """A tmpfs at `path`, which only commands that begin with `enter` see."""

    def __init__(self, tools: Tools) -> None:
        self.path = tools.directory / "disk"
        self.path.mkdir()
        holder = tools.start("unshare", "--mount", "sh", "-c",
                             'mount -t tmpfs -o size=8M none "$0" && echo mounted && exec cat',
                             self.path)
        holder.wait_for_output("mounted")
        self.enter: list[Word] = ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt"]
        self._filler = Path(f"/proc/{holder.pid}/root{self.path}/filler")

    def fill(self) -> None:
        """Take all the room that there is just now."""
        fd = os.open(self._filler, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        try:
            while True:
                os.write(fd, bytes(1 << 16))
        except OSError as error:
            assert error.errno == errno.ENOSPC
        finally:
            os.close(fd)

    def give_back_reserve(self) -> None:
        """Undo a `fill` that came while the daemon had freed its reserve, and so took that."""
        missing = RESERVE_SIZE - (self._filler.parent / "state/reserve").stat().st_size
        os.truncate(self._filler, self._filler.stat().st_size - missing)

    def empty(self) -> None:
        self._filler.unlink()
