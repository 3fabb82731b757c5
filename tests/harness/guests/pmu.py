"""Drives the test PMU (pmu/) in a guest."""

import re
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .guest import POLL_INTERVAL, Guest
from .pmu_module import build_module
from .process import DEFAULT_TIMEOUT, GuestTimeout
from .script import Branch, Sample, encode_script

T = TypeVar("T")

CONTROL = Path("/sys/kernel/debug/test_pmu")
FAKE_CPUINFO = Path("/run/guest/cpuinfo")
DEVICES = Path("/sys/bus/event_source/devices")
FAKE_DEVICES = Path("/run/guest/devices")
HYBRID = "intel-hybrid"

# A system call begins on the thread's stack, and then has pushed 0 to 21 words on the kernel's.
ENTRY_STAGES = 23

# The PMUs' real names cannot change, so a directory of links stands in for the kernel's.
SHOW_AS_HYBRID = f"""
    rm -rf {FAKE_DEVICES} && mkdir {FAKE_DEVICES} && cd {FAKE_DEVICES} &&
    ln -s $(realpath {DEVICES}/*) . && mv cpu cpu_core && mv test_atom cpu_atom &&
    mount --bind . {DEVICES}"""


@dataclass(frozen=True)
class Processor:
    vendor_id: str
    family: int
    model: int
    flags: str = ""


# pmu/vendor.c has what each reports and refuses. This is what /proc/cpuinfo shows meanwhile,
# with None for the emulator's own. The CPUID instruction goes on naming the emulator.
VENDORS = {
    "absent": None,  # no event opens
    "no-branches": None,  # events open, but none with a branch stack
    "silent": None,  # events with a branch stack open, and it is always empty
    "verbatim": None,  # 64 entries, neither filtered nor cleared
    "intel-lbr": Processor("GenuineIntel", 6, 0x55, "arch_perfmon"),
    "intel-arch-lbr": Processor("GenuineIntel", 6, 0xad, "arch_perfmon arch_lbr"),
    HYBRID: Processor("GenuineIntel", 6, 0x97, "arch_perfmon arch_lbr"),  # odd CPUs are cpu_atom
    "amd-brs": Processor("AuthenticAMD", 0x19, 0x01, "perfctr_core brs"),
    "amd-lbr-v2": Processor("AuthenticAMD", 0x19, 0x11,
                            "perfctr_core perfmon_v2 amd_lbr_v2 amd_lbr_pmc_freeze"),
    "amd-lbr-v2-no-freeze": Processor("AuthenticAMD", 0x19, 0x11,
                                      "perfctr_core perfmon_v2 amd_lbr_v2"),
}


@dataclass(frozen=True)
class Event:
    """An open event. The fields down to `pinned` are those of its perf_event_attr."""

    type: int
    config: int
    sample_type: int
    branch_sample_type: int
    sample_max_stack: int
    exclude_user: int
    exclude_kernel: int
    exclude_guest: int
    exclude_callchain_user: int
    precise_ip: int
    wakeup_events: int
    inherit: int
    pinned: int
    frequency: int  # 0 with a fixed period
    period: int  # in frequency mode, 10**9 // frequency, or the kernel's for cycles
    pmu_type: int
    cpu: int  # -1 for any
    pid: int  # -1 for any
    leader: int
    enabled: int
    has_program: int
    count: int


@dataclass(frozen=True)
class Tallies:
    """The lists have one number for each scripted sample."""

    delivered: list[int]  # to perf's core
    reached_program: list[int]  # of those, how many a BPF program ran for
    snapshots: int


@dataclass(frozen=True)
class Switches:
    """The context switches since boot at which the LBR was in use, and what they paid for it."""

    count: int
    msr_writes: int


def disguise_cpuinfo(cpuinfo: str, processor: Processor) -> str:
    for name, value in (("vendor_id", processor.vendor_id), ("cpu family", processor.family),
                        ("model", processor.model), ("flags", rf"\2 {processor.flags}")):
        cpuinfo = re.sub(rf"^({name}\s*): (.*)", rf"\1: {value}", cpuinfo, flags=re.MULTILINE)
    return cpuinfo


class Pmu:
    """Loads the module if the guest lacks it. It starts as "verbatim", with nothing to play."""

    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._disguises: list[str | Path] = []
        self._turned_knobs: set[str] = set()
        try:
            guest.read(CONTROL / "tallies")
        except FileNotFoundError:
            module = shutil.copy(build_module(guest.machine.kernel), guest.shared)
            guest.check(["insmod", module])
        self.play([])
        self.act_as("verbatim")

    def close(self) -> None:
        """Leave the guest as a machine on which no hardware event opens."""
        self.play([])
        self.act_as("absent")
        for knob in list(self._turned_knobs):
            self._turn(knob, 0)

    def _turn(self, knob: str, value: int) -> None:
        self._guest.write(CONTROL / "knobs" / knob, str(value))
        self._turned_knobs.add(knob)

    def act_as(self, vendor: str) -> None:
        processor = VENDORS[vendor]
        self._guest.write(CONTROL / "vendor", vendor)
        if self._disguises:
            self._guest.check(["umount", *self._disguises])
            self._disguises = []
        if processor:
            cpuinfo = disguise_cpuinfo(self._guest.read("/proc/cpuinfo"), processor)
            self._guest.write(FAKE_CPUINFO, cpuinfo)
            self._guest.check(["mount", "--bind", FAKE_CPUINFO, "/proc/cpuinfo"])
            self._disguises.append("/proc/cpuinfo")
        if vendor == HYBRID:
            self._guest.check(SHOW_AS_HYBRID)
            self._disguises.append(DEVICES)

    def count_cycles(self, megahertz: int = 1000, on_odd_cpus: int | None = None) -> None:
        """Have new events occur only on a busy CPU, and the kernel adapt their period."""
        self._turn("megahertz", megahertz)
        self._turn("odd_megahertz", on_odd_cpus or megahertz)

    def avoid_nmis(self) -> None:
        """Handle overflows in a timer's interrupt, where watchpoints count. An NMI clears DR7."""
        self._turn("no_nmi", 1)

    def interrupt_system_call_entry(self) -> None:
        """Move samples from user mode to each of the entry code's ENTRY_STAGES in turn."""
        self._turn("in_entry", 1)

    def skid(self, branches: int) -> None:
        """Freeze the record so many branches before each sample's address and stack."""
        self._turn("skid", branches)

    def slow_switches(self, nanoseconds_a_write: int) -> None:
        """Have each MSR write that `switches` counts take this long."""
        self._turn("msr_write_ns", nanoseconds_a_write)

    def give_lbr_to_sampling_events_only(self) -> None:
        """Have new counting events open and record nothing, as on Intel in Linux 6.8 to 6.11."""
        self._turn("lbr_needs_sampling", 1)

    def play(self, samples: Sequence[Sample], comm: str = "", limit: int | None = None,
             snapshot: Sequence[Branch] = ()) -> None:
        """Give each overflow of any event the next sample, round and round, with fresh tallies.

        A sample belongs to whichever task was interrupted, the idle task included. With `comm`,
        events overflow only while a task of that name runs in user mode. The script ends after
        `limit` turns. A sample in a mode that its event excludes takes a turn, undelivered.
        `snapshot` is what bpf_get_branch_snapshot() finds on a CPU that records branches.
        """
        self._guest.write(CONTROL / "script", encode_script(samples, comm, limit, snapshot))

    def stop(self) -> Tallies:
        """End the samples, and return their final tallies."""
        self._guest.write(CONTROL / "stop", "1")
        return self.tallies()

    def tallies(self) -> Tallies:
        snapshots, *rest = map(int, self._guest.read(CONTROL / "tallies").split())
        return Tallies(delivered=rest[0::2], reached_program=rest[1::2], snapshots=snapshots)

    def switches(self) -> Switches:
        numbers = list(map(int, self._guest.read(CONTROL / "switches").split()))
        return Switches(count=sum(numbers[0::2]), msr_writes=sum(numbers[1::2]))

    def events(self) -> list[Event]:
        lines = self._guest.read(CONTROL / "events").splitlines()
        return [Event(**{name: int(value) for name, value in re.findall(r"(\w+)=(\S+)", line)})
                for line in lines]

    def wait_until(self, condition: Callable[[], T], timeout: float = DEFAULT_TIMEOUT) -> T:
        """Return the condition's first true value."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            if time.monotonic() > deadline:
                raise GuestTimeout(f"after {timeout} s: {self.tallies()}, {self.events()}")
            time.sleep(POLL_INTERVAL)
        return value

    def wait_for_samples(self, count: int, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Wait until at least so many have been delivered in all."""
        self.wait_until(lambda: sum(self.tallies().delivered) >= count, timeout)
