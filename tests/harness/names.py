# SPDX-License-Identifier: BSD-2-Clause
"""Builds the programs that these tests name, and asks binutils what the names should be."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from . import paths
from .daemon import Daemon
from .process import Process
from .profile import Json, Profile
from .recording import Recording
from .tools import Tools
from .users import User
from .waiting import wait_for
from .workloads import build_id, compile_c, output_of

PROGRAMS = paths.PROGRAMS / "names"
LOAD_ADDRESS = 0x10000000

# The daemon then drains only when it is asked.
DAEMON_OPTIONS = ("-F", "999", "--source", "stacks", "--drain-interval", "10m")


def build_work(program: Path, *flags: str, function: str = "") -> Path:
    """programs/names/work.c, which spins in a function that is called as the file is."""
    return compile_c(PROGRAMS / "work.c", program, str(PROGRAMS / "busy.c"),
                     f"-DNAME={function or program.name}", *flags)


def build_library(library: Path, *flags: str) -> Path:
    return compile_c(PROGRAMS / "busy.c", library, "-shared", "-fPIC", f"-DNAME={library.stem}",
                     *flags)


def record(tools: Tools, *command: str | Path) -> Profile:
    return tools.record("--source", "stacks", "--", *command)


def leaves(*processes: Json) -> Counter[str | None]:
    """Samples in user code, by the name of their function."""
    counts: Counter[str | None] = Counter()
    for process in processes:
        for stack in process["stacks"]:
            if stack["frames"][0]["context"] == "user":
                counts[stack["frames"][0].get("symbol")] += stack["samples"]
    return counts


def share(name: str | None, *processes: Json) -> float:
    counts = leaves(*processes)
    assert counts, "there are no samples"
    return counts[name] / counts.total()


def called(profile: Profile, comm: str) -> list[Json]:
    """Not the program before it, which a sample within the exec can find under the new name."""
    return [process for process in profile.processes
            if process.get("comm") == comm and leaves(process)]


def follow(tools: Tools, daemon: Daemon, *command: str | Path, user: User | None = None) -> Process:
    """Start a command that prints "ready" and waits, and then a daemon that samples it."""
    process = tools.start(*command, user=user)
    process.wait_for_output("ready")
    daemon.start("--pid", process.pid, *DAEMON_OPTIONS)
    return process


def step(process: Process, until: str) -> None:
    process.tell()
    process.wait_for_output(until)


def profile_with(daemon: Daemon, name: str | None, samples: int = 30) -> Profile:
    """The daemon limits how often a query can make it drain."""
    def attempt() -> Profile | None:
        profile = daemon.profile()
        return profile if leaves(*profile.processes)[name] >= samples else None

    return wait_for(attempt, f"samples in {name}")


def file_offset(program: Path) -> dict[int, int]:
    """The offset in the file of each address of code."""
    pattern = r"LOAD +(0x\w+) (0x\w+) \w+ (0x\w+) \w+ R.E"
    offsets: dict[int, int] = {}
    for fields in re.findall(pattern, output_of("readelf", "-lW", program)):
        offset, address, size = (int(field, 16) for field in fields)
        offsets.update(zip(range(address, address + size), range(offset, offset + size)))
    return offsets


def functions(program: Path, *options: str) -> dict[str, range]:
    """The addresses of each function that has a size, according to nm."""
    found = re.findall(r"^(\w+) (\w+) [tTWi] (.+)$", output_of("nm", "-S", *options, program), re.M)
    return {name: range(int(start, 16), int(start, 16) + int(size, 16))
            for start, size, name in found}


def instructions(program: Path, *options: str) -> list[int]:
    listing = output_of("objdump", "-d", "--no-show-raw-insn", *options, program)
    return [int(address, 16) for address in re.findall(r"^ +(\w+):\t", listing, re.M)]


class Probe:
    """A made-up recording with one sample at each of some addresses of a program."""

    def __init__(self, tools: Tools, program: Path, addresses: Iterable[int],
                 recorded_as: Path | None = None) -> None:
        offsets = file_offset(program)
        self._addresses = {offsets[address]: address for address in addresses}
        self._tools = tools
        recording = Recording()
        recording.map(LOAD_ADDRESS, program.stat().st_size, str(recorded_as or program),
                      build_id=build_id(program))
        for offset in self._addresses:
            recording.sample(ip=LOAD_ADDRESS + offset)
        tools.replay(recording)

    def places(self, *options: str | Path) -> dict[int, Json]:
        stacks = self._tools.export(*options).all("stacks")
        return {self._addresses[int(stack["frames"][0]["offset"], 16)]: stack["frames"][0]
                for stack in stacks}

    def names(self, *options: str | Path) -> dict[int, str | None]:
        return {address: place.get("symbol") for address, place in self.places(*options).items()}
