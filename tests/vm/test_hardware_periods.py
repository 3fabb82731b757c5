# SPDX-License-Identifier: BSD-2-Clause
"""Samples of cycles stand for equal CPU times, and leave nohz_full CPUs without a tick."""

import re
import signal
from contextlib import closing

import pytest

from harness.guests.host import SOURCES
from harness.guests.pmu import Pmu
from harness.guests.script import Branch, Sample
from harness.workloads import compile_c
from system.pprof.go_pprof import Pprof
from .scripted import start_recording
from .served import BRPROF, START_TIMEOUT, Served

SCRIPT = [Sample(0x1018, [Branch(0x1040, 0x1010)])]
SECOND = 10**9
FREQUENCY = 49
MEGAHERTZ = {0: 1500, 1: 750}
BUSY = ("sh", "-c", "echo running; while :; do :; done")


def cpu_time(guest, process):
    return int(guest.read(f"/proc/{process.pid}/schedstat").split()[0])


def start_on(guest, cpu, *command):
    job = guest.start(["taskset", "-c", cpu, *command])
    job.wait_for_output("running")
    return job


def run_for_a_second_of_cpu_time(guest, pmu, job):
    goal = cpu_time(guest, job) + SECOND
    pmu.wait_until(lambda: cpu_time(guest, job) > goal)
    job.signal(signal.SIGSTOP)
    return job


@pytest.mark.any_kernel("6.12")
def test_times_are_right_on_a_busy_fast_core_and_a_nearly_idle_slow_one(guest, pmu, tools):
    def has_found_the_clocks():
        """It begins with the host's clock, which is higher than the slow core's."""
        fast, slow = (event.period * FREQUENCY / 10**6 / MEGAHERTZ[event.cpu]
                      for event in sorted(pmu.events(), key=lambda event: event.cpu))
        return 0.85 < fast < 1.15 and slow < 1.15

    def missed_so_far():
        return daemon.status()["totals"].get("lost", {}).get("kernel_samples_estimate", 0)

    dozer = compile_c(SOURCES / "programs/dozer.c", guest.shared / "dozer", "-static")
    pmu.act_as("intel-hybrid")
    pmu.count_cycles(MEGAHERTZ[0], on_odd_cpus=MEGAHERTZ[1])
    daemon = Served(guest, "--source", "hardware")
    assert len({event.pmu_type for event in pmu.events()}) == 2

    jobs = [start_on(guest, 0, *BUSY), start_on(guest, 1, dozer)]
    pmu.play(SCRIPT)
    pmu.wait_until(has_found_the_clocks)
    for job in jobs:
        job.kill()

    missed_before = missed_so_far()

    # They run in turn: an emulated CPU that waits for the other one would count as busy.
    jobs = [run_for_a_second_of_cpu_time(guest, pmu, start_on(guest, 0, *BUSY)),
            run_for_a_second_of_cpu_time(guest, pmu, start_on(guest, 1, dozer))]
    missed = missed_so_far() - missed_before
    daemon.profile_with(sum(pmu.stop().reached_program))
    guest.check([BRPROF, "export", "-f", "pprof", "-o", guest.shared / "pprof"], START_TIMEOUT)
    pprof = Pprof(tools, guest.shared / "pprof")

    # A guest that its host holds up misses overflows. They must be counted.
    for job in jobs:
        true = cpu_time(guest, job)
        shown = sum(sample.values["cpu"] for sample in pprof.samples
                    if sample.labels.get("pid") == str(job.pid))
        assert 0.6 * true - missed * SECOND / FREQUENCY < shown < 1.4 * true
    assert "the times are estimated" in pprof.header
    daemon.stop()


def wait_for_the_tick_to_stop(guest, pmu):
    """Opening an event with a frequency starts the tick at once, and for as long as it is open."""
    def is_stopped():
        timers = guest.read("/proc/timer_list").partition("cpu: 2\n")[2]
        return re.search(r"\.tick_stopped\s*: (\d)", timers)[1] == "1"

    busy = start_on(guest, 2, *BUSY)
    pmu.wait_until(is_stopped)
    busy.kill()


def test_neither_the_daemon_nor_record_restarts_the_tick_of_a_nohz_full_cpu(systemd_guest):
    guest = systemd_guest
    with closing(Pmu(guest)) as pmu:
        daemon = Served(guest, "--source", "stacks", "--event", "cycles", "--socket", "/tmp/nohz")
        assert sorted(event.cpu for event in pmu.events()) == [0, 1]
        wait_for_the_tick_to_stop(guest, pmu)

        recorder = start_recording(guest, "--source", "stacks", "--event", "branch-misses",
                                   "-F", "49", "--all")
        assert sorted(event.cpu for event in pmu.events()) == [0, 0, 1, 1, 2]
        wait_for_the_tick_to_stop(guest, pmu)
        recorder.kill()
        daemon.stop()
