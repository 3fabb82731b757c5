"""Unmodified perf records exactly what the test PMU was told to play."""

from collections import Counter

import pytest

from harness.guests.host import run_tool
from harness.guests.script import Branch, BranchType, Sample

KERNEL = 0xffffffff81000000
PERIOD = 1000003
SPIN = "echo ready; while :; do :; done"

USER_SAMPLE = Sample(0x1000, user_frames=[0x1000, 0x2005, 0x3005], branches=[
    Branch(0x1010, 0x1000, mispredicted=True, cycles=5, type=BranchType.COND),
    Branch(0x2000, 0x1008, predicted=True, in_transaction=True, aborted=True, cycles=65535,
           type=BranchType.CALL),
])
KERNEL_SAMPLE = Sample(KERNEL, kernel_frames=[KERNEL, KERNEL + 0x50], user_frames=[0x4002],
                       branches=[Branch(0x4000, KERNEL, predicted=True, type=BranchType.SYSCALL)])

# As `perf script -F period,ip,brstack` prints them.
USER_TEXT = "1000 2005 3005 0x1010/0x1000/M/-/-/5/COND 0x2000/0x1008/P/X/A/65535/CALL"
KERNEL_TEXT = ("ffffffff81000000 ffffffff81000050 4002 "
               "0x4000/0xffffffff81000000/P/-/-/0/SYSCALL")


def record(guest, pmu, options, samples, workload=SPIN):
    """Return the recording, once the script has given so many samples."""
    output = guest.shared / "perf.data"
    output.unlink(missing_ok=True)
    perf = guest.start(["perf", "record", "--no-buildid", "--no-bpf-event", "--synth=no",
                        "-o", output, *options.split(), "--", "sh", "-c", workload])
    perf.wait_for_output("ready")
    pmu.wait_for_samples(samples)
    events = pmu.events()
    perf.stop()
    return output, events


def count_samples(recording):
    text = run_tool("perf", "script", "--force", "-i", recording, "-F", "period,ip,brstack")
    samples = text.decode().split(f" {PERIOD} ")[1:]
    return Counter(" ".join(sample.split()) for sample in samples)


@pytest.mark.any_kernel("6.1")
@pytest.mark.parametrize("scope, cpus", [("--all-cpus", [0, 1]), ("--per-thread", [-1])])
def test_perf_records_the_script(guest, pmu, scope, cpus):
    pmu.act_as("intel-lbr")
    pmu.play([USER_SAMPLE, KERNEL_SAMPLE], comm="sh", limit=41)
    recording, events = record(guest, pmu, f"{scope} -g -j any,u,k,save_type -c {PERIOD}", 41)

    assert count_samples(recording) == {USER_TEXT: 21, KERNEL_TEXT: 20}
    assert pmu.tallies().delivered == [21, 20]
    assert pmu.tallies().reached_program == [0, 0]
    assert sum(event.count for event in events) == 41 * PERIOD
    assert [event.cpu for event in events] == cpus
    pmu.wait_until(lambda: pmu.events() == [])


@pytest.mark.any_kernel("6.1")
def test_children_inherit_a_user_only_event(guest, pmu):
    pmu.act_as("intel-arch-lbr")
    pmu.play([USER_SAMPLE, KERNEL_SAMPLE], comm="seq", limit=60)
    workload = "echo ready; while :; do seq 1000000 >/dev/null; done"
    recording, _ = record(guest, pmu, f"-e r20c4:u -g -j any -c {PERIOD}", 30, workload)

    assert count_samples(recording) == {USER_TEXT: 30}
    assert pmu.tallies().delivered == [30, 0]
