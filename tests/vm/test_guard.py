# SPDX-License-Identifier: BSD-2-Clause
"""A process that maps a device is never read. subjects/reader.c counts the reads."""

import json
import re
import signal
import time

import pytest

from guests.host import SOURCES, run_tool
from guests.script import Branch, Sample
from served import BRPROF, Served

DEVICE = ("/dev/mem", "0xa0000")
MEMORY = ("-", "0")
ENOUGH_SAMPLES = 10
LOOKAHEAD = ("--source", "lookahead", "-F", "29", "--depth", "16")
HOOKS = {"6.12": ("guard_mmap_file", ()), "6.1": ("guard_system_call", ("BRPROF_NO_FENTRY=1",))}


class Reader:
    def __init__(self, guest, *arguments):
        program = guest.shared / "reader"
        if not program.exists():
            run_tool("cc", "-O1", "-Wall", "-Wextra", "-Werror", "-o", program,
                     SOURCES / "subjects/reader.c")
        self._guest = guest
        self._process = guest.start(["nice", "-n", "19", program, *arguments])
        self._process.wait_for_output("\n")
        self.pid = int(self._process.stdout.split()[1])

    def finish(self):
        """How often the kernel read the page."""
        self._guest.check(f"kill -{int(signal.SIGTERM)} {self.pid}")
        self._process.wait_for_output("reads")
        return int(re.search(r"reads (\d+)", self._process.stdout)[1])


def user_samples_and_branches(daemon, readers, traced=()):
    """Waits until each has been sampled often enough in its loop, and the traced have branches."""
    deadline = time.monotonic() + 360
    while True:
        counts = {reader.pid: [0, 0] for reader in readers}
        for process in daemon.profile("--comm", "reader")["processes"]:
            for stack in process["stacks"] if process["pid"] in counts else []:
                if stack["frames"][0].get("symbol") == "main":
                    counts[process["pid"]][0] += stack["samples"]
                    counts[process["pid"]][1] += stack.get("branches", 0)
        if (all(samples >= ENOUGH_SAMPLES for samples, _ in counts.values())
                and all(counts[reader.pid][1] for reader in traced)):
            return {pid: branches for pid, (_, branches) in counts.items()}
        assert time.monotonic() < deadline, counts
        time.sleep(3)  # the readers are niced, and get no CPU while a query runs


def test_only_processes_without_a_device_are_read(guest, kernel):
    hook, environment = HOOKS[kernel]
    excluded = {"predates the daemon": Reader(guest, *DEVICE)}
    read = {"is vetted": Reader(guest, *MEMORY)}
    daemon = Served(guest, *LOOKAHEAD, environment=environment)
    excluded |= {"maps it later": Reader(guest, *DEVICE),
                 "inherits it": Reader(guest, *DEVICE, "fork")}
    read |= {"maps an ordinary file": Reader(guest, "/usr/bin/env", "0"),
             "loses it in an exec": Reader(guest, *DEVICE, "exec")}

    branches = user_samples_and_branches(daemon, [*excluded.values(), *read.values()],
                                         read.values())
    named = {process["pid"]: process["comm"] for process in daemon.status()["excluded"]}
    assert hook in guest.check("bpftool prog show")
    assert f"{excluded['maps it later'].pid} reader" in guest.check([BRPROF, "status"])

    for case, reader in excluded.items():
        assert (reader.finish(), branches[reader.pid], named[reader.pid]) == (0, 0, "reader"), case
    for case, reader in read.items():
        assert reader.finish() > 0 and branches[reader.pid] > 0 and reader.pid not in named, case
    daemon.stop()


def test_neither_the_unwinder_nor_the_kernel_follows_a_frame_into_a_device(guest, pmu):
    def wait_for_cut_stacks(reason):
        pmu.wait_until(lambda: daemon.profile("--comm", "reader")["totals"].get("lost", {})
                       .get(reason, 0) >= ENOUGH_SAMPLES)

    real_stack = [Sample(0, [Branch(0x1010, 0x1000)])]
    pmu.play(real_stack)
    daemon = Served(guest, "--source", "hardware", "-F", "29")
    pmu.stop()
    device = Reader(guest, *DEVICE, "stack")
    pmu.play(real_stack, comm="reader")
    wait_for_cut_stacks("stacks_cut_device")
    assert device.finish() == 0

    memory = Reader(guest, *MEMORY, "stack")
    wait_for_cut_stacks("stacks_cut_no_caller")
    assert memory.finish() > 0
    daemon.stop()


@pytest.mark.kernels("6.12")
def test_a_process_whose_mark_does_not_fit_is_not_read(guest):
    daemon = Served(guest, *LOOKAHEAD)
    room = json.loads(guest.check("bpftool -j map show name guard_spaces"))

    filler = guest.shared / "filler"
    run_tool("cc", "-O1", "-Wall", "-Wextra", "-Werror", "-o", filler,
             SOURCES / "subjects/filler.c", "-lbpf")
    guest.start([filler, str(room["id"])]).wait_for_output("full")
    reader = Reader(guest, *DEVICE)

    assert user_samples_and_branches(daemon, [reader]) == {reader.pid: 0}
    assert daemon.status()["traces"]["ends"]["unvetted"] >= ENOUGH_SAMPLES
    assert reader.finish() == 0
    daemon.stop()


@pytest.mark.kernels("6.1")
def test_a_32_bit_program_gets_stacks_by_frame_pointer_and_no_branches(guest):
    program, output = guest.shared / "loop32", guest.shared / "loop32.brprof"
    run_tool("cc", "-m32", "-nostdlib", "-static", "-o", program, SOURCES / "subjects/loop32.s")
    guest.run([BRPROF, "record", *LOOKAHEAD, "-o", output, "--", "prlimit", "--cpu=2", program],
              180)

    profile = json.loads(run_tool(BRPROF, "export", "-f", "json", "-i", output, "--comm", "loop32"))
    stacks = [stack for stack in profile["processes"][0]["stacks"]
              if stack["frames"][0].get("file") == str(program)]
    assert sum(stack["samples"] for stack in stacks if not stack.get("truncated") and
               [frame["symbol"] for frame in stack["frames"]] == ["inner", "outer", "_start"]
               ) > ENOUGH_SAMPLES
    assert profile["totals"]["branches"] == 0
