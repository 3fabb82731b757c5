# SPDX-License-Identifier: BSD-2-Clause
"""A process that maps a device is never read. programs/reader.c counts the reads.

Readers are stopped between short runs. Being niced would not keep them from starving the daemon,
since each command has a session, and so a scheduling group, of its own.
"""

import json
import re
import time

import pytest

from harness.guests.host import SOURCES, run_tool
from harness.guests.script import Branch, Sample
from .served import BRPROF, Served

DEVICE = ("/dev/mem", "0xa0000")
MEMORY = ("-", "0")
ENOUGH_SAMPLES = 10
PATIENCE = 360
LOOKAHEAD = ("--source", "lookahead", "-F", "29", "--depth", "16")
# Under emulation, it is slow to name and unwind the daemon itself and its clients.
CGROUP = "/sys/fs/cgroup/readers"
HOOKS = {"6.12": ("guard_mmap_file", ()), "6.1": ("guard_system_call", ("BRPROF_NO_FENTRY=1",))}


@pytest.fixture
def scope(guest):
    guest.check(["mkdir", "-p", CGROUP])
    return "--cgroup", CGROUP


class Reader:
    def __init__(self, guest, *arguments):
        program = guest.shared / "reader"
        if not program.exists():
            run_tool("cc", "-O1", "-Wall", "-Wextra", "-Werror", "-o", program,
                     SOURCES / "programs/reader.c")
        self._process = guest.start(f"echo $$ > {CGROUP}/cgroup.procs && exec {program} "
                                    + " ".join(arguments))
        self._process.wait_for_output("\n")
        self.pid = int(self._process.stdout.split()[1])

    def reads(self):
        self._process.wait_for_output("reads")
        return int(re.search(r"reads (\d+)", self._process.stdout)[1])


def run_briefly(guest, readers):
    pids = " ".join(str(reader.pid) for reader in readers)
    guest.check(f"kill -CONT {pids}; sleep {0.5 + len(readers) / 4}; kill -STOP {pids}")


def finish(guest, readers):
    """How often the kernel read each one's page."""
    pids = " ".join(str(reader.pid) for reader in readers)
    guest.check(f"kill -TERM {pids} && kill -CONT {pids}")
    return {reader.pid: reader.reads() for reader in readers}


def wait_for_exclusion(guest, daemon, readers):
    """A verdict shows at the next sample. Gives the names of all that are excluded, by pid."""
    deadline = time.monotonic() + PATIENCE
    while True:
        named = {process["pid"]: process["comm"] for process in daemon.status()["excluded"]}
        missing = [reader for reader in readers if reader.pid not in named]
        if not missing:
            return named
        assert time.monotonic() < deadline, named
        run_briefly(guest, missing)


def user_samples_and_branches(guest, daemon, readers, traced=()):
    """Waits until each has been sampled often enough in its loop, and the traced have branches."""
    deadline = time.monotonic() + PATIENCE
    while True:
        run_briefly(guest, readers)
        counts = {reader.pid: [0, 0] for reader in readers}
        for process in daemon.profile("--comm", "reader")["processes"]:
            for stack in process["stacks"] if process["pid"] in counts else []:
                if stack["frames"][0].get("symbol") == "spin_on_page":
                    counts[process["pid"]][0] += stack["samples"]
                    counts[process["pid"]][1] += stack.get("branches", 0)
        if (all(samples >= ENOUGH_SAMPLES for samples, _ in counts.values())
                and all(counts[reader.pid][1] for reader in traced)):
            return {pid: branches for pid, (_, branches) in counts.items()}
        assert time.monotonic() < deadline, counts


def test_only_processes_without_a_device_are_read(guest, kernel, scope):
    hook, environment = HOOKS[kernel]
    excluded = {"predates the daemon": Reader(guest, *DEVICE)}
    read = {"is vetted": Reader(guest, *MEMORY)}
    daemon = Served(guest, *scope, *LOOKAHEAD, environment=environment)
    excluded |= {"maps it later": Reader(guest, *DEVICE),
                 "inherits it": Reader(guest, *DEVICE, "fork")}
    read |= {"maps an ordinary file": Reader(guest, "/usr/bin/env", "0"),
             "loses it in an exec": Reader(guest, *DEVICE, "exec")}

    readers = [*excluded.values(), *read.values()]
    branches = user_samples_and_branches(guest, daemon, readers, read.values())
    named = wait_for_exclusion(guest, daemon, excluded.values())
    assert hook in guest.check("bpftool prog show")
    assert f"{excluded['maps it later'].pid} reader" in guest.check([BRPROF, "status"])

    reads = finish(guest, readers)
    for case, reader in excluded.items():
        assert (reads[reader.pid], branches[reader.pid], named[reader.pid]) == (
            0, 0, "reader"), case
    for case, reader in read.items():
        assert reads[reader.pid] and branches[reader.pid] and reader.pid not in named, case
    daemon.stop()


def test_neither_the_unwinder_nor_the_kernel_follows_a_frame_into_a_device(guest, pmu, scope):
    def reads_of_cut_stacks(reader, reason):
        def has_enough():
            run_briefly(guest, [reader])
            lost = daemon.profile("--comm", "reader")["totals"].get("lost", {})
            return lost.get(reason, 0) >= ENOUGH_SAMPLES

        pmu.wait_until(has_enough)
        return finish(guest, [reader])[reader.pid]

    pmu.avoid_nmis()
    real_stack = [Sample(0, [Branch(0x1010, 0x1000)])]
    pmu.play(real_stack)
    daemon = Served(guest, *scope, "--source", "hardware", "-F", "29")
    pmu.stop()
    device = Reader(guest, *DEVICE, "stack")
    pmu.play(real_stack, comm="reader")
    assert reads_of_cut_stacks(device, "stacks_cut_device") == 0
    assert reads_of_cut_stacks(Reader(guest, *MEMORY, "stack"), "stacks_cut_no_caller") > 0
    daemon.stop()


@pytest.mark.kernels("6.12")
def test_a_process_whose_mark_does_not_fit_is_not_read(guest, scope):
    daemon = Served(guest, *scope, *LOOKAHEAD)
    room = json.loads(guest.check("bpftool -j map show name guard_spaces"))

    filler = guest.shared / "filler"
    run_tool("cc", "-O1", "-Wall", "-Wextra", "-Werror", "-o", filler,
             SOURCES / "programs/filler.c", "-lbpf")
    guest.start([filler, str(room["id"])]).wait_for_output("full")
    reader = Reader(guest, *DEVICE)

    assert user_samples_and_branches(guest, daemon, [reader]) == {reader.pid: 0}
    status = daemon.status()
    assert status["traces"]["ends"]["unvetted"] >= ENOUGH_SAMPLES
    assert status["limits_reached"]["guard_spaces"] >= ENOUGH_SAMPLES
    assert finish(guest, [reader]) == {reader.pid: 0}
    daemon.stop()


@pytest.mark.kernels("6.1")
def test_a_32_bit_program_gets_stacks_by_frame_pointer_and_no_branches(guest):
    program, output = guest.shared / "loop32", guest.shared / "loop32.brprof"
    run_tool("cc", "-m32", "-nostdlib", "-static", "-o", program, SOURCES / "programs/loop32.s")
    guest.run([BRPROF, "record", *LOOKAHEAD, "-o", output, "--", "prlimit", "--cpu=2", program],
              180)

    profile = json.loads(run_tool(BRPROF, "export", "-f", "json", "-i", output, "--comm", "loop32"))
    stacks = [stack for stack in profile["processes"][0]["stacks"]
              if stack["frames"][0].get("file") == str(program)]
    assert sum(stack["samples"] for stack in stacks if not stack.get("truncated") and
               [frame["symbol"] for frame in stack["frames"]] == ["inner", "outer", "_start"]
               ) > ENOUGH_SAMPLES
    assert profile["totals"]["branches"] == 0
