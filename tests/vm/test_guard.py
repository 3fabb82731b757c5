# SPDX-License-Identifier: BSD-2-Clause
"""A device's page is never read, and all else is. programs/reader.c counts the reads.

Readers are stopped between short runs. Being niced would not keep them from starving the daemon,
since each command has a session, and so a scheduling group, of its own.
"""

import json
import re
import time

import pytest

from harness import unwind
from harness.guests.host import SOURCES, run_tool
from harness.guests.script import Branch, Sample
from .served import BRPROF, Served

# No guest has memory at this physical address.
DEVICE = ("/dev/mem", "0x800000000")
MEMORY = ("-", "0")
ENOUGH_SAMPLES = 10
PATIENCE = 360
LOOKAHEAD = ("--source", "lookahead", "-F", "29", "--depth", "16", "--trace-every", "1")
# Under emulation, it is slow to name and unwind the daemon itself and its clients.
CGROUP = "/sys/fs/cgroup/readers"


@pytest.fixture
def scope(guest):
    guest.check(["mkdir", "-p", CGROUP])
    return "--cgroup", CGROUP


class Reader:
    def __init__(self, guest, *arguments):
        self._guest = guest
        self.program = guest.shared / "reader"
        if not self.program.exists():
            run_tool("cc", "-O1", "-Wall", "-Wextra", "-Werror", "-o", self.program,
                     SOURCES / "programs/reader.c")
        self._process = guest.start(f"echo $$ > {CGROUP}/cgroup.procs && exec {self.program} "
                                    + " ".join(arguments))
        self._process.wait_for_output("\n")
        self.pid = int(self._process.stdout.split()[1])

    def reads_until(self, daemon, condition):
        """Runs it until its profile meets the condition. Returns how often its page was read."""
        deadline = time.monotonic() + PATIENCE
        while True:
            self._guest.check(f"kill -CONT {self.pid}; sleep 2; kill -STOP {self.pid}")
            profile = daemon.profile("--pid", str(self.pid))
            if condition(profile):
                break
            assert time.monotonic() < deadline, profile["totals"]

        self._guest.check(f"kill -TERM {self.pid} && kill -CONT {self.pid}")
        self._process.wait_for_output("reads")
        return int(re.search(r"reads (\d+)", self._process.stdout)[1])


def has_cut(reason):
    return lambda profile: unwind.lost(profile, reason) >= ENOUGH_SAMPLES


def assert_all_but_the_device_is_read(guest, daemon):
    def is_read_elsewhere(profile):
        whole = unwind.paths_to(profile, device.program, "spin_on_page")
        return (has_cut("stacks_cut_device")(profile)
                and whole[f"spin_on_page {unwind.START}"] >= ENOUGH_SAMPLES
                and any(stack.get("branches") for stack in unwind.stacks_of(profile)
                        if stack["frames"][0].get("symbol") == "spin_on_page"))

    device = Reader(guest, *DEVICE)
    assert device.reads_until(daemon, is_read_elsewhere) == 0
    assert Reader(guest, *MEMORY).reads_until(daemon, has_cut("stacks_cut_no_caller")) > 0


def test_look_ahead_and_the_unwinder_read_all_but_a_devices_page(guest, scope):
    """Linux 6.12 shows the old mapping while a driver's mmap puts its pages in place."""
    daemon = Served(guest, *scope, *LOOKAHEAD)
    assert_all_but_the_device_is_read(guest, daemon)
    assert daemon.status()["traces"]["ends"]["device"] > 0

    def is_sampled_in_driver(profile):
        return sum(stack["samples"] for stack in unwind.stacks_of(profile)
                   if "mmap_mem" in [frame.get("symbol") for frame in stack["frames"]]
                   ) >= ENOUGH_SAMPLES

    assert Reader(guest, *DEVICE, "replace").reads_until(daemon, is_sampled_in_driver) == 0
    daemon.stop()


@pytest.mark.any_kernel("6.12")
def test_on_a_hardware_event_the_kernel_follows_no_frame_into_a_device_either(guest, pmu, scope):
    """The kernel turns watchpoints off in an NMI."""
    pmu.avoid_nmis()
    real_stack = [Sample(0, [Branch(0x1010, 0x1000)])]
    pmu.play(real_stack)
    daemon = Served(guest, *scope, "--source", "hardware", "-F", "29")
    pmu.play(real_stack, comm="reader")
    assert_all_but_the_device_is_read(guest, daemon)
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
