# SPDX-License-Identifier: BSD-2-Clause
"""brprofd and its peers, each sampling some processes of the benchmark's own."""

import os
import re
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path


from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.guests.cache import cached
from harness.guests.debian import open_archive
from harness.process import Process
from harness.tools import Tools
from harness.waiting import wait_for
from .usage import cpu_seconds

DEFAULT_RATE = 49
PROFILE_MAX_PIDS = 30


def members(cgroup: Cgroup) -> list[int]:
    return [int(pid) for path in cgroup.path.rglob("cgroup.procs")
            for pid in path.read_text().split()]


def wait_for_events(process: Process) -> None:
    def has_events() -> bool:
        assert process.running, process.stderr
        return any("perf_event" in os.path.realpath(fd)
                   for fd in Path(f"/proc/{process.pid}/fd").iterdir())

    wait_for(has_events, "perf events")
    time.sleep(1)


class Profiler:
    """It samples from its making until `close`."""

    name: str
    process: Process

    def __init__(self, tools: Tools, cgroup: Cgroup, rate: int) -> None:
        self.tools = tools

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process.pid)

    def close(self) -> None:
        self.process.stop(signal.SIGINT)


class Brprofd(Profiler):
    name = "brprofd"
    options: Sequence[str] = ("--source", "lookahead")

    def __init__(self, tools: Tools, cgroup: Cgroup, rate: int) -> None:
        """At a higher rate time runs faster, so that a drain has as many samples as ever."""
        super().__init__(tools, cgroup, rate)
        scale = DEFAULT_RATE / rate
        self.daemon = Daemon(tools, f"daemon{time.monotonic_ns()}")
        self.daemon.start("--cgroup", cgroup.path, *self.options, "-F", rate,
                          "--drain-interval", f"{5000 * scale:.0f}ms",
                          "--flush-interval", f"{60000 * scale:.0f}ms",
                          "--merge-after", f"{600000 * scale:.0f}ms")
        self.process = self.daemon.process

    def cpu_seconds(self) -> float:
        """Its workers count too."""
        return self.daemon.metrics()["brprof_cpu_seconds_total"]

    def close(self) -> None:
        self.daemon.stop()


class BrprofdSettled(Brprofd):
    """It traces as seldom as the default does after a program has been busy for an hour."""

    name = "brprofd, settled"
    options = (*Brprofd.options, "--trace-every", "32")


class BrprofdStacks(Brprofd):
    """It does the peers' job and no more."""

    name = "brprofd, stacks alone"
    options = ("--source", "stacks")


class Perf(Profiler):
    name = "perf, dwarf"

    def __init__(self, tools: Tools, cgroup: Cgroup, rate: int) -> None:
        super().__init__(tools, cgroup, rate)
        self.output = tools.directory / "peer.data"
        self.process = tools.start(
            "perf", "record", "--event=cpu-clock", "--freq", rate, "--call-graph=dwarf",
            "--no-buildid-cache", "--no-bpf-event", "--output", self.output,
            "--pid", ",".join(map(str, members(cgroup))))
        wait_for_events(self.process)

    def samples(self) -> int:
        """After `close`."""
        found: list[str] = re.findall(r"\((\d+) samples\)", self.process.stderr)
        return int(found[0]) if found else len(
            self.tools.check("perf", "script", "-G", "-F", "pid", "-i", self.output).stdout.split())


def fetch_libbpf_tools(directory: Path) -> None:
    with open_archive(["trixie"], "amd64") as archive:
        archive.unpack(archive.closure(["libbpf-tools"]), directory)


class LibbpfProfile(Profiler):
    """Debian 12 lacks it, so it runs with Debian 13's libraries. It follows frame pointers."""

    name = "libbpf-tools' profile"

    def __init__(self, tools: Tools, cgroup: Cgroup, rate: int) -> None:
        super().__init__(tools, cgroup, rate)
        root = cached("libbpf-tools", [], fetch_libbpf_tools)
        libraries = root / "usr/lib/x86_64-linux-gnu"
        self.process = tools.start(
            libraries / "ld-linux-x86-64.so.2", "--library-path", libraries,
            root / "usr/sbin/profile-libbpf", "--folded", "--frequency", rate,
            "--pid", ",".join(map(str, members(cgroup)[:PROFILE_MAX_PIDS])))
        wait_for_events(self.process)


ALL: Sequence[type[Profiler]] = (Brprofd, BrprofdSettled, BrprofdStacks, Perf, LibbpfProfile)


@contextmanager
def sampling(kind: type[Profiler] | None, tools: Tools, cgroup: Cgroup,
             rate: int = DEFAULT_RATE) -> Iterator[None]:
    if kind:
        with closing(kind(tools, cgroup, rate)):
            yield
    else:
        yield
