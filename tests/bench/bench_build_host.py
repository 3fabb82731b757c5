# SPDX-License-Identifier: BSD-2-Clause
"""The history of one CPU that compiles small files, and queries over it, in time that runs fast.

A day is sampled. The week is that day seven times over, merged by the daemon as it would be.
"""

import os
import shlex
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.paths import BUILD, CHECKOUT
from harness.process import Word
from harness.tools import Tools
from harness.waiting import wait_for
from .figures import MB, heading, row
from .profilers import DEFAULT_RATE, Brprofd
from .usage import run_measured

# Any faster, and a timer of a virtual machine no longer keeps up.
SPEED = 100
HOURS = float(os.environ.get("BENCH_HOURS", 24))
DAY = 86400 * 10**9 // SPEED
REAL_SECONDS = 60


def start_compiling(cgroup: Cgroup) -> None:
    """This project's own files, in a random order and for ever."""
    compiler = f"gcc -O2 -g -D_GNU_SOURCE -I. -Iinclude -I{shlex.quote(str(BUILD))} -o /dev/null -c"
    cgroup.start("build.service", "sh", "-c", f"cd {shlex.quote(str(CHECKOUT))}; while :; do"
                 f" for file in $(ls lib/*/*.c | shuf); do {compiler} $file; done; done")


def ask(history: Path, statement: str) -> int:
    with closing(sqlite3.connect(history)) as database:
        return int(database.execute(statement).fetchone()[0])


def size_row(label: str, history: Path, without: str = "") -> float:
    samples, size = ask(history, "SELECT sum(samples) FROM counts"), history.stat().st_size
    size -= ask(history, f"SELECT total(pgsize) FROM dbstat WHERE name = '{without}'")
    row(label, samples, size / MB, size / samples)
    return size / samples


def sample(tools: Tools, cgroup: Cgroup, rate: int, seconds: float, small: Path) -> Daemon:
    with closing(Brprofd(tools, cgroup, rate)) as profiler:
        cgroup.start("small.service", small, "main=200").wait()
        time.sleep(seconds)
    return profiler.daemon


def repeat_day(history: Path, days: int) -> None:
    """Moves the day into the past, and adds copies of it up to the present."""
    def moved(times: int) -> str:
        return (", ".join(f"{column} = {column} + {times * DAY}"
                          for column in ("start_time", "end_time", "stored_at"))
                + f", sequence = sequence + {DAY}, last_sequence = last_sequence + {DAY}")

    step = ask(history, "SELECT max(id) FROM windows")
    with closing(sqlite3.connect(history)) as database:
        database.executescript(f"""
            UPDATE windows SET parts = NULL, {moved(1 - days)};
            CREATE TEMP TABLE w AS SELECT * FROM windows;
            CREATE TEMP TABLE n AS SELECT * FROM window_counters;
            UPDATE mappings SET last_window = {step * days};""")
        for day in range(1, days):
            database.executescript(f"""
                UPDATE w SET id = id + {step}, {moved(1)};
                UPDATE n SET window = window + {step};
                INSERT INTO windows SELECT * FROM w;
                INSERT INTO window_counters SELECT * FROM n;
                INSERT INTO counts SELECT window + {step * day}, process, samples, branches,
                    checksum, data FROM counts WHERE window <= {step};""")


def history_is_open(daemon: Daemon) -> bool:
    return bool(daemon.status()["history"]["size"])


def merge_week(daemon: Daemon, idle: Path) -> None:
    """The daemon runs until its oldest five days are a window each."""
    daemon.start("--cgroup", idle, "--source", "stacks", "--flush-interval", "300ms",
                 "--merge-after", f"{600000 // SPEED}ms")
    wait_for(lambda: history_is_open(daemon), "the history", timeout=1800)
    wait_for(lambda: not ask(daemon.state / "history.db", (
        f"SELECT count(*) FROM windows WHERE grain < {DAY}"
        f" AND start_time < (SELECT min(start_time) FROM windows) + {4 * DAY}")), "the merges",
        timeout=1800)
    daemon.stop()


def time_call(daemon: Daemon, method: str) -> float:
    began = time.monotonic()
    with daemon.connect() as client:
        client.socket.settimeout(None)
        client.call(method)
    return time.monotonic() - began


def query_rows(tools: Tools, daemon: Daemon, idle: Path, small: Path) -> None:
    history = daemon.state / "history.db"
    end = ask(history, "SELECT max(end_time) FROM windows WHERE total")

    def since(hours: float) -> tuple[str, str]:
        return "--since", f"@{(end - DAY * hours / 24) / 10**9:.3f}"

    def command_row(label: str, *arguments: Word) -> None:
        run = run_measured(tools.brprof_path, *arguments)
        row(label, run.seconds, run.peak / MB)

    daemon.start("--cgroup", idle, "--source", "stacks", "--merge-after", "300d")
    wait_for(lambda: history_is_open(daemon), "the history's check", timeout=600)
    socket = ("--socket", daemon.socket)
    for hours in (1 / 6, 2.4, 24):
        command_row(f"report of {hours * 60:g} minutes", "report", *socket, *since(hours))
    command_row("report of all", "report", *socket)
    command_row("report of 24 hours, from the file", "report", "-i", history, *since(24))
    command_row("BOLT export of a small binary", "export", "-f", "bolt", "--binary", small, *socket)
    command_row("folded export of 24 hours", "export", "-f", "folded", *socket, *since(24))
    for method in "HotBranches", "ListProcesses", "GetTimeline":
        row(f"{method} of all", time_call(daemon, method))
    daemon.stop()
    command_row("merge of 24 hours", "merge", "-o", tools.directory / "day", *since(24), history)


def bench_build_host(tools: Tools, cgroup: Cgroup, spin: Path) -> None:
    """A compiler's process gets more samples in fast time, so new windows are measured apart."""
    start_compiling(cgroup)
    heading("The history of gcc", "samples", "MB", "bytes a sample")
    real = sample(tools, cgroup, DEFAULT_RATE, REAL_SECONDS, spin)
    unmerged = size_row("a minute in real time, without names", real.state / "history.db",
                        without="symbols")
    daemon = sample(tools, cgroup, SPEED * DEFAULT_RATE, HOURS * 3600 / SPEED, spin)
    (cgroup.path / "build.service/cgroup.kill").write_text("1")
    history = daemon.state / "history.db"
    merged = size_row(f"{HOURS:g} hours", history)
    growth = ask(history, f"SELECT total(samples * {unmerged} - length(data))"
                 " FROM counts JOIN windows ON id = window WHERE grain = 0")
    row("with its unmerged windows as in real time", "", "",
        merged + growth / ask(history, "SELECT sum(samples) FROM counts"))

    repeat_day(history, 7)
    merge_week(daemon, cgroup.path)
    size_row("a week", history)
    heading("Queries over the week", "s", "MB of the command")
    query_rows(tools, daemon, cgroup.path, spin)
