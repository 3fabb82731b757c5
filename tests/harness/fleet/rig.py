# SPDX-License-Identifier: BSD-2-Clause
"""What the fleet's tests share: a database of their own, its daemons, and ways to compare."""

import json
import signal
import sqlite3
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from ssl import SSLContext
from typing import Any

from harness.daemon import Daemon
from harness.process import Process, Word
from harness.profile import Json, Profile
from harness.recording import Entry, Recording, running_app
from harness.tools import Tools
from harness.waiting import wait_for
from ..paths import BUILD
from .nodes import Node
from .proxy import Behaviour, Proxy, forward

QUICK = ("--flush-interval", "100ms")
PATIENT = ("--stop-deadline", "50s")  # for a test that counts on the upload at a stop
SIMULATE = BUILD / "tests" / "programs" / "simulate"


def small_recording(times: int = 3, host: bytes = b"web1") -> Recording:
    """So many samples, each with one branch."""
    recording = running_app()
    recording.host = host
    recording.sample([Entry(0x1010, 0x1000)], times=times)
    return recording


def uploads(daemon: Daemon) -> Json:
    status: Json = daemon.status()["fleet"]
    return status


def wait_until(daemon: Daemon, **least: int) -> None:
    """Until these counts of its Status are reached."""
    wait_for(lambda: all(uploads(daemon)[name] >= least[name] for name in least), str(least))


def wait_for_empty_backlog(daemon: Daemon) -> None:
    wait_for(lambda: int(uploads(daemon)["backlog_windows"]) == 0, "an empty backlog")


def start_workload(tools: Tools, spin: Path, step: str = "main") -> Process:
    """It takes no CPU time outside `work`."""
    workload = tools.start(spin, "wait", step)
    workload.wait_for_output("waiting")
    workload.signal(signal.SIGSTOP)
    workload.tell()
    return workload


def work(workload: Process, daemon: Daemon, until_more: str = "samples") -> None:
    before = int(daemon.status()["totals"][until_more])
    workload.signal(signal.SIGCONT)
    wait_for(lambda: int(daemon.status()["totals"][until_more]) > before, f"more {until_more}")
    workload.signal(signal.SIGSTOP)


def ask_history(daemon: Daemon, statement: str) -> list[Any]:
    with closing(sqlite3.connect(f"file:{daemon.state}/history.db?mode=ro", uri=True)) as history:
        return history.execute(statement).fetchall()


def without_addresses(value: Any) -> Any:
    """A fleet knows a place in a file by its offset alone."""
    if isinstance(value, list):
        return [without_addresses(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {name: without_addresses(item) for name, item in value.items()
            if name != "address" or "offset" not in value}


def sums(profile: Profile) -> Counter[str]:
    """Every count in every list, added up over the processes of each command."""
    counts: Counter[str] = Counter()

    def add(prefix: object, item: Json) -> None:
        numbers = {name for name, value in item.items() if type(value) is int} - {"min", "max"}
        lists = {"by_caller", "histogram"} & set(item)
        key = [prefix, {name: item[name] for name in sorted(set(item) - numbers - lists)},
               item.get("min")]
        for name in numbers:
            counts[json.dumps([key, name])] += item[name]
        for name in lists:
            for part in item[name]:
                add(key, part)

    for process in profile.processes:
        for kind in ("edges", "ranges", "stacks"):
            for item in process[kind]:
                add([process.get("comm"), kind], without_addresses(item))
    return counts


class Fleet:
    """One database on a node. Closing it stops its daemons and proxies."""

    def __init__(self, tools: Tools, node: Node, database: str) -> None:
        self.tools, self.node, self.database = tools, node, database
        self.url = self.url_at(node.url)
        self.daemons: list[Daemon] = []
        self._proxies, self._daemons = ExitStack(), ExitStack()

    def close(self) -> None:
        with self._daemons:
            self._proxies.close()

    def url_at(self, base: str) -> str:
        return f"{base}?database={self.database}"

    def ask(self, statement: str) -> str:
        return self.node.ask(statement, self.database)

    def proxy(self, behaviour: Behaviour | None = None, tls: SSLContext | None = None) -> Proxy:
        proxy = Proxy(behaviour or (lambda request: forward(self.node, request)), tls)
        return self._proxies.enter_context(closing(proxy))

    def daemon(self) -> Daemon:
        """Not yet started."""
        self.daemons.append(Daemon(self.tools, f"daemon{len(self.daemons)}"))
        return self._daemons.enter_context(closing(self.daemons[-1]))

    def upload(self, recording: Recording | Path, *options: Word) -> Daemon:
        """By a daemon that has stopped again."""
        daemon = self.daemon().replay(recording, "--url", self.url, *PATIENT, *options)
        assert "fleet" not in daemon.stop().stderr.replace("brprof-test", "")
        return daemon

    def export(self, *options: Word) -> Profile:
        result = self.tools.brprof("export", "-f", "json", "--fleet", self.url, *options)
        return Profile(json.loads(result.stdout), result.stderr)

    def merge(self) -> Path:
        """Joins the histories of all the daemons."""
        self.tools.brprof("merge", "-o", self.tools.profile_path,
                          *(daemon.state / "history.db" for daemon in self.daemons))
        return self.tools.profile_path

    def simulate(self, *arguments: Word) -> None:
        """Uploads profile files as simulate.c does."""
        self.tools.check(SIMULATE, "--fleet", self.url, *arguments)
