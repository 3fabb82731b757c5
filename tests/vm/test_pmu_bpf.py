"""What BPF programs see of the test PMU, and how it imitates each vendor."""

import errno
import shutil
import struct
from dataclasses import dataclass, replace

import pytest

from harness.guests.host import SOURCES, run_tool
from harness.guests.script import Branch, BranchType, Sample

# From linux/perf_event.h.
HARDWARE, RAW = 0, 4
SAMPLE_CALLCHAIN, SAMPLE_BRANCH_STACK = 1 << 5, 1 << 11
USER, KERNEL, ANY, ANY_CALL = 1 << 0, 1 << 1, 1 << 3, 1 << 4
CALL_STACK, NO_CYCLES, TYPE_SAVE, HW_INDEX, COUNTERS = 1 << 11, 1 << 15, 1 << 16, 1 << 17, 1 << 19
DISABLED, EXCLUDE_KERNEL, FREQUENCY = 1 << 0, 1 << 5, 1 << 10
KERNEL_MARKER, USER_MARKER = 2**64 - 128, 2**64 - 512

TEXT = 0xffffffff81000000
PERIOD = 1000003
HISTORY = [Branch(0x1000 + n, 0x2000 + n, predicted=True, in_transaction=True, cycles=n + 1,
                  type=BranchType.CALL, spec=3, privilege=1) for n in range(64)]


def event(branches=ANY, kind=RAW, config=0xc4, period=PERIOD, flags=DISABLED,
          sample_type=SAMPLE_CALLCHAIN | SAMPLE_BRANCH_STACK):
    """A struct perf_event_attr of PERF_ATTR_SIZE_VER5."""
    return struct.pack("<IIQQQ8xQ24xQ32x", kind, 112, config, period, sample_type, flags, branches)


LOGGED_SIBLING = event(COUNTERS, period=0, flags=0)


@dataclass
class Observation:
    ip: int
    period: int
    kernel_stack: list
    user_stack: list
    branches: list
    counters: list


class Seen:
    """The globals of programs/observe.bpf.c. A helper that failed gives its negative errno."""

    def __init__(self, data):
        self._words = (word for word, in struct.iter_unpack("<Q", data))
        self.runs = next(self._words)
        self.snapshot = self._answer()
        self.observations = [
            Observation(next(self._words), next(self._words), *(self._answer() for _ in range(4)))
            for _ in range(min(self.runs, 16))]

    def _answer(self):
        size, *words = (next(self._words) for _ in range(193))
        return words[:size // 8] if size < 2**63 else size - 2**64


def words_of(branches):
    return [word for branch in branches for word in (branch.source, branch.target, branch.flags)]


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("observe")
    run_tool("cc", "-O2", "-Wall", "-Wextra", "-Werror", "-o", directory / "observe",
             SOURCES / "programs/observe.c", "-lbpf")
    run_tool("clang", "--target=bpf", "-mcpu=v3", "-O2", "-g", "-Wall", "-Werror", "-D__x86_64__",
             "-I/usr/include/x86_64-linux-gnu", "-c", "-o", directory / "observe.bpf.o",
             SOURCES / "programs/observe.bpf.c")
    return directory


class Observer:
    def __init__(self, guest, pmu, directory):
        self._guest, self._pmu, self._directory = guest, pmu, directory

    def start(self, *group, environment=()):
        self._guest.write("/tmp/group", b"".join(group))
        return self._guest.start(
            ["env", *environment, "./observe", "observe.bpf.o", "/tmp/group", "/tmp/seen"],
            cwd=self._directory)

    def finish(self, process):
        assert process.stop().status == 0
        return Seen(self._guest.read_bytes("/tmp/seen"))

    def observe(self, sample, *group, snapshot=()):
        """Return what the program saw of this sample."""
        process = self.start(*group)
        process.wait_for_output("ready")
        self._pmu.play([sample], snapshot=snapshot)
        self._pmu.wait_until(lambda: self._pmu.tallies().reached_program[0] > 0)
        self._pmu.stop()
        return self.finish(process)


@pytest.fixture
def observer(guest, pmu, programs):
    directory = guest.shared / "observe"
    if not directory.exists():
        shutil.copytree(programs, directory)
    return Observer(guest, pmu, directory)


def test_helpers_return_the_script(observer):
    sample = Sample(TEXT, HISTORY, kernel_frames=[TEXT, TEXT + 5], user_frames=[0x10, 0x20])
    seen = observer.observe(sample, event(), snapshot=HISTORY[::-1])
    assert seen.observations[0] == Observation(
        TEXT, PERIOD, [KERNEL_MARKER, TEXT, TEXT + 5], [USER_MARKER, 0x10, 0x20],
        words_of(HISTORY), [])
    assert seen.snapshot == words_of(HISTORY[::-1])


def test_user_sample_has_no_kernel_stack(observer):
    seen = observer.observe(Sample(0x10), event(kind=HARDWARE, config=0)).observations[0]
    assert (seen.kernel_stack, seen.user_stack) == ([], [USER_MARKER, 0x10])


def test_without_a_call_chain_the_stack_is_the_address(observer):
    sample = Sample(0x10, user_frames=[0x10, 0x20])
    seen = observer.observe(sample, event(0, sample_type=0)).observations[0]
    assert (seen.kernel_stack, seen.user_stack, seen.branches) == ([], [0x10], -errno.ENOENT)


def test_sample_without_an_address_shows_the_interrupted_code(observer):
    seen = observer.observe(Sample(0), event()).observations[0]
    assert (seen.kernel_stack or seen.user_stack)[1] == seen.ip != 0


def test_tally_leaves_out_samples_that_the_kernel_keeps_from_the_program(observer, pmu):
    process = observer.start(event(), environment=["HOLD_OFF_PROGRAMS=1"])
    process.wait_for_output("ready")
    pmu.play([Sample(0x10), Sample(0x20)])
    pmu.wait_for_samples(1000)
    pmu.wait_until(lambda: (now := pmu.tallies()).delivered[0] > now.reached_program[0] + 10)
    tallies = pmu.stop()

    assert sum(each.count for each in pmu.events()) == sum(tallies.delivered) * PERIOD
    assert 0 < observer.finish(process).runs == sum(tallies.reached_program)


def test_frequency_mode_has_a_steady_period_and_honours_exclusion(observer, pmu):
    process = observer.start(event(period=500, flags=DISABLED | FREQUENCY | EXCLUDE_KERNEL))
    process.wait_for_output("ready")
    pmu.play([Sample(TEXT), Sample(0x10)], limit=32)
    pmu.wait_for_samples(16)

    assert [(each.cpu, each.frequency, each.exclude_kernel, each.enabled, each.has_program)
            for each in pmu.events()] == [(0, 500, 1, 1, 1), (1, 500, 1, 1, 1)]
    assert pmu.stop().delivered == [0, 16]
    observations = observer.finish(process).observations
    assert {(each.ip, each.period) for each in observations} == {(0x10, 2000000)}


@pytest.mark.any_kernel("6.12")
def test_each_sample_is_an_nmi_whose_time_lowers_the_kernels_limit(guest, observer, pmu, limits):
    def nmis():
        return sum(map(int, guest.check("grep NMI: /proc/interrupts").split()[1:3]))

    before = nmis()
    observer.start(event()).wait_for_output("ready")
    limits.set(rate=100000, percent=1)  # 100 ns for a handler
    pmu.play([Sample(0x10)], limit=20)
    pmu.wait_for_samples(20)
    assert nmis() == before + 20
    assert limits.rate() < 100000


@pytest.mark.any_kernel("6.1")
def test_kernel_fits_the_period_of_cycles_to_a_busy_cpu_and_an_idle_one_has_few(
        guest, observer, pmu):
    pmu.count_cycles(megahertz=2000)
    pmu.play([Sample(0x10)])
    observer.start(event(period=50, flags=DISABLED | FREQUENCY)).wait_for_output("ready")
    guest.start("exec taskset -c 1 yes >/dev/null")
    pmu.wait_until(lambda: 0.8 < pmu.events()[1].period / (2e9 / 50) < 1.25)
    pmu.wait_until(lambda: (now := pmu.events())[1].count > 2 * now[0].count > 0)


@pytest.mark.any_kernel("6.12")
def test_record_ends_early_with_skid_and_in_the_handler_without_freeze(observer, pmu):
    def sources(vendor, branches):
        pmu.act_as(vendor)
        seen = observer.observe(Sample(0x10, HISTORY), event(branches))
        return seen.observations[0].branches[0::3]

    pmu.skid(3)
    assert sources("amd-lbr-v2", ANY) == list(range(0x1003, 0x1013))
    assert sources("amd-lbr-v2-no-freeze", ANY | USER) == list(range(0x1000, 0x1010))
    assert [source > TEXT for source in sources("amd-lbr-v2-no-freeze", ANY)] == [True] * 16


def test_switches_pay_for_the_lbr_only_while_an_event_has_it(guest, observer, pmu):
    def paid_under(attributes):
        before = pmu.switches()
        process = observer.start(attributes)
        process.wait_for_output("ready")
        guest.check("sleep 0.01")
        observer.finish(process)
        after = pmu.switches()
        return after.count - before.count, after.msr_writes - before.msr_writes

    pmu.act_as("intel-lbr")
    pmu.give_lbr_to_sampling_events_only()
    switches, writes = paid_under(event())
    assert writes == 96 * switches > 0
    assert paid_under(event(period=0)) == (0, 0)


def test_cpu_can_go_offline_under_a_running_event(guest, observer, pmu):
    process = observer.start(event())
    process.wait_for_output("ready")
    pmu.play([Sample(0x10, HISTORY)])
    pmu.wait_until(lambda: all(each.count for each in pmu.events()))
    guest.write("/sys/devices/system/cpu/cpu1/online", "0")
    guest.write("/sys/devices/system/cpu/cpu1/online", "1")

    assert [each.enabled for each in pmu.events()] == [1, 0]
    assert pmu.stop().reached_program == [observer.finish(process).runs]


def test_events_with_different_filters_take_turns(observer, pmu):
    pmu.act_as("intel-arch-lbr")
    rival = observer.start(event(ANY_CALL))
    rival.wait_for_output("ready")
    jump = Branch(0x10, 0x20, type=BranchType.COND)
    process = observer.start(event(ANY))
    process.wait_for_output("ready")
    pmu.play([Sample(0x10, [jump])])
    pmu.wait_until(lambda: all(each.count for each in pmu.events()))
    pmu.stop()

    assert observer.finish(process).observations[0].branches == words_of([jump])
    assert observer.finish(rival).observations[0].branches == []


@pytest.mark.any_kernel("6.12")
@pytest.mark.parametrize("vendor, branches, depth, cleared", [
    ("intel-lbr", ANY, 32, ["type", "spec"]),
    ("intel-lbr", ANY | TYPE_SAVE | NO_CYCLES, 32, ["cycles", "spec"]),
    ("intel-arch-lbr", ANY, 32, ["spec"]),
    ("amd-brs", ANY, 16, ["predicted", "in_transaction", "cycles", "type", "spec"]),
    ("amd-lbr-v2", ANY | TYPE_SAVE, 16, ["in_transaction", "cycles"]),
    ("silent", ANY, 0, []),
])
def test_vendor_reports_its_own_fields(observer, pmu, kernel, vendor, branches, depth, cleared):
    pmu.act_as(vendor)
    seen = observer.observe(Sample(0x10, HISTORY), event(branches), snapshot=HISTORY)

    zeros = dict.fromkeys([*cleared, "privilege"], 0)
    expected = words_of(replace(branch, **zeros) for branch in HISTORY[:depth])
    has_snapshot = vendor.startswith("intel") or (vendor, kernel) == ("amd-lbr-v2", "6.12")
    assert seen.observations[0].branches == expected
    assert seen.snapshot == (expected if has_snapshot else -errno.ENOENT)


@pytest.mark.any_kernel("6.12")
@pytest.mark.parametrize("branches, kept", [
    (ANY | USER | KERNEL, [0, 1, 2, 3]), (ANY | USER, [0, 2]), (ANY_CALL | USER | KERNEL, [1, 2])])
def test_old_lbr_filters_by_target_and_type(observer, pmu, branches, kept):
    history = [
        Branch(TEXT, 0x12, type=BranchType.SYSRET), Branch(0x10, TEXT, type=BranchType.SYSCALL),
        Branch(0x30, 0x08, type=BranchType.CALL), Branch(0, 0)]
    pmu.act_as("intel-lbr")
    seen = observer.observe(Sample(0x10, history), event(branches))
    assert seen.observations[0].branches[0::3] == [history[index].source for index in kept]


REFUSALS = {
    "absent": [([event(0, sample_type=0)], errno.ENOENT)],
    "no-branches": [([event()], errno.EOPNOTSUPP)],
    "intel-lbr": [([event(ANY | CALL_STACK)], errno.EINVAL),
                  ([event(ANY | COUNTERS)], errno.EINVAL)],
    "intel-arch-lbr": [([event(), *[LOGGED_SIBLING] * 5], errno.EINVAL),
                       ([event(CALL_STACK), LOGGED_SIBLING], errno.EINVAL),
                       ([event(ANY | COUNTERS, config=0x10000c4)], errno.EINVAL)],
    "amd-brs": [([event(config=0xc2)], errno.EINVAL),
                ([event(period=16)], errno.EINVAL),
                ([event(period=99, flags=FREQUENCY)], errno.EINVAL),
                ([event(ANY | HW_INDEX)], errno.EINVAL)],
    "amd-lbr-v2": [([event(CALL_STACK)], errno.EOPNOTSUPP),
                   ([event(ANY | NO_CYCLES)], errno.EOPNOTSUPP)],
}


@pytest.mark.any_kernel("6.12")
@pytest.mark.parametrize("vendor", REFUSALS)
def test_vendor_refuses_what_its_driver_refuses(observer, pmu, vendor):
    pmu.act_as(vendor)
    groups, errors = zip(*REFUSALS[vendor])
    assert tuple(observer.start(*group).wait().status for group in groups) == errors


@pytest.mark.kernels("6.12")
def test_counters_arrive_for_the_logged_events_alone(observer, pmu):
    pmu.act_as("intel-arch-lbr")
    sample = Sample(0x10, [Branch(1, 2, counters=[1, 3, 2]), Branch(3, 4, counters=[2, 0, 1])])
    seen = observer.observe(sample, event(), LOGGED_SIBLING, LOGGED_SIBLING)
    assert seen.observations[0].counters == [0b1101, 0b0010]


def test_sysfs_and_cpuinfo_follow_the_vendor(guest, pmu, kernel):
    def capabilities():
        listing = guest.check("cd /sys/bus/event_source/devices/cpu/caps && grep . *")
        return dict(line.split(":") for line in listing.split())

    pmu.act_as("intel-arch-lbr")
    counters = {"branch_counter_nr": "4", "branch_counter_width": "2"} if kernel != "6.1" else {}
    assert capabilities() == {
        "branches": "32", "max_precise": "3", "pmu_name": "granite_rapids", **counters}
    assert guest.read("/proc/cpuinfo").count("GenuineIntel") == 2

    pmu.act_as("amd-brs")
    assert capabilities() == {"branches": "16", "max_precise": "0"}
    words = guest.read("/proc/cpuinfo").split()
    assert "brs" in words and "arch_lbr" not in words
