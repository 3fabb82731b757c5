# SPDX-License-Identifier: BSD-2-Clause
"""What the kernel drops, throttles or multiplexes is counted only where it is the scope's."""

import pytest

from harness.guests.script import Branch, Sample
from .served import Served
from .test_pmu_bpf import event, observer, programs  # noqa: F401

CGROUP = "/sys/fs/cgroup/losses"
HARDWARE = ("--source", "hardware", "--event", "r20c4", "--period", "10000019",
            "--drain-interval", "1s")
SCRIPT = [Sample(0x1018, [Branch(0x1040, 0x1010)])]
TYPE_SOFTWARE, DUMMY = 1, 9
CPUS = 2

pytestmark = pytest.mark.any_kernel("6.12")


@pytest.fixture
def drop_samples(pmu, observer):  # noqa: F811
    """A function that has a neighbour read a BPF map, during which the kernel runs no program.

    It returns how many samples were dropped.
    """
    def dropped(tallies):
        return sum(tallies.delivered) - sum(tallies.reached_program)

    def drop():
        neighbour = observer.start(event(0, TYPE_SOFTWARE, DUMMY, sample_type=0),
                                   environment=["HOLD_OFF_PROGRAMS=1"])
        neighbour.wait_for_output("ready")
        pmu.play(SCRIPT)
        pmu.wait_until(lambda: dropped(pmu.tallies()) >= 20)
        count = dropped(pmu.stop())
        neighbour.kill()
        return count

    pmu.act_as("intel-lbr")
    return drop


@pytest.fixture
def cgroup(guest):
    guest.check(["mkdir", CGROUP])
    yield CGROUP
    guest.kill_processes()
    guest.wait_until(["rmdir", CGROUP])


def losses(pmu, daemon):
    """The totals after a drain that began after this call."""
    drains = daemon.status()["tables"]["drains"]
    pmu.wait_until(lambda: daemon.status()["tables"]["drains"] >= drains + 2)
    return daemon.status()["totals"].get("lost", {})


def test_machine_counts_the_samples_that_the_kernel_dropped(guest, pmu, drop_samples):
    """These are the defaults, under which it samples in bursts and tunes the periods."""
    daemon = Served(guest, "--drain-interval", "1s")
    dropped = drop_samples()

    # One sample on each CPU could be on its way to the program.
    assert dropped - CPUS <= losses(pmu, daemon)["kernel_samples_estimate"] <= dropped


def test_machine_with_an_exclusion_cannot_tell_whose_they_were(guest, pmu, drop_samples, cgroup):
    daemon = Served(guest, *HARDWARE, "--exclude-cgroups", "/losses")
    drop_samples()
    assert "kernel_samples_estimate" not in losses(pmu, daemon)


def test_cgroup_has_only_its_own_losses(guest, pmu, limits, drop_samples, cgroup):
    daemon = Served(guest, *HARDWARE, "--cgroup", cgroup)
    limits.set(rate=1)
    drop_samples()
    rival = guest.start(["perf", "record", "--no-buildid", "--no-bpf-event", "--synth=no",
                         "--all-cpus", "-e", "cycles:D", "-c", "100000007", "-j", "any_call",
                         "-o", "/tmp/rival.data"])
    daemon.process.wait_for_output("other events have had the PMU")
    rival.kill()
    assert losses(pmu, daemon).keys().isdisjoint(
        {"kernel_samples_estimate", "throttles", "multiplexed_milliseconds"})

    guest.start(f"echo $$ > {cgroup}/cgroup.procs && exec yes > /dev/null")
    pmu.play(SCRIPT, comm="yes")
    pmu.wait_until(lambda: "throttles" in losses(pmu, daemon))
