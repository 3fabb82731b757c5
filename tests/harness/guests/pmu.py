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
    "amd-brs": Processor("AuthenticAMD", 0x19, 0x01, "perfctr_core brs"),
    "amd-lbr-v2": Processor("AuthenticAMD", 0x19, 0x11, "perfctr_core perfmon_v2 amd_lbr_v2"),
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
    period: int  # in frequency mode, always 10**9 // frequency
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


def disguise_cpuinfo(cpuinfo: str, processor: Processor) -> str:
    for name, value in (("vendor_id", processor.vendor_id), ("cpu family", processor.family),
                        ("model", processor.model), ("flags", rf"\2 {processor.flags}")):
        cpuinfo = re.sub(rf"^({name}\s*): (.*)", rf"\1: {value}", cpuinfo, flags=re.MULTILINE)
    return cpuinfo


class Pmu:
    """Loads the module if the guest lacks it. It starts as "verbatim", with nothing to play."""

    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._disguised = False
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

    def act_as(self, vendor: str) -> None:
        processor = VENDORS[vendor]
        self._guest.write(CONTROL / "vendor", vendor)
        if self._disguised:
            self._guest.check(["umount", "/proc/cpuinfo"])
            self._disguised = False
        if processor:
            cpuinfo = disguise_cpuinfo(self._guest.read("/proc/cpuinfo"), processor)
            self._guest.write(FAKE_CPUINFO, cpuinfo)
            self._guest.check(["mount", "--bind", FAKE_CPUINFO, "/proc/cpuinfo"])
            self._disguised = True

    def play(self, samples: Sequence[Sample], comm: str = "", limit: int | None = None,
             snapshot: Sequence[Branch] = ()) -> None:
        """Give each overflow of any event the next sample, round and round, with fresh tallies.

        A sample belongs to whichever task was interrupted, the idle task included. With `comm`,
        events overflow only while a task of that name runs in user mode. The script ends after
        `limit` turns. A sample in a mode that its event excludes takes a turn, undelivered.
        `snapshot` is what bpf_get_branch_snapshot() finds on a CPU that records branches.
        """
        self._guest.write(CONTROL / "script", encode_script(samples, comm, limit, snapshot))

    def report_handler_time(self, nanoseconds: int) -> None:
        """Make this the kernel's average for an interrupt, by which it limits the sampling rate."""
        self._guest.write(CONTROL / "handler_time", str(nanoseconds))

    def report_handlers(self, nanoseconds: Sequence[str]) -> None:
        """Report one interrupt for each of these times."""
        self._guest.check(f"for time in {' '.join(nanoseconds)}; do "
                          f"echo $time > {CONTROL}/one_handler || exit; done")

    def stop(self) -> Tallies:
        """End the samples, and return their final tallies."""
        self._guest.write(CONTROL / "stop", "1")
        return self.tallies()

    def tallies(self) -> Tallies:
        snapshots, *rest = map(int, self._guest.read(CONTROL / "tallies").split())
        return Tallies(delivered=rest[0::2], reached_program=rest[1::2], snapshots=snapshots)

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
