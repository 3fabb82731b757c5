# SPDX-License-Identifier: BSD-2-Clause
"""The daemon follows CPUs that come and go, and tells what disturbs its sampling."""

import pytest

from harness.guests.script import Branch, Sample
from .scripted import (ARENA as A, COND, KERNEL, LISTEN, ROUNDS, TYPE_RAW, TYPE_SAVE, USER_BIT,
                       install_subject, metrics, play)
from .served import Served

ONLINE = "/sys/devices/system/cpu/cpu1/online"

IN_USER = Sample(A + 0x18, [Branch(A + 0x40, A + 0x10), Branch(A + 0x80, A + 0x20)])
IN_KERNEL = Sample(KERNEL + 0x18, [Branch(KERNEL + 0x40, KERNEL + 0x10)])

CONFIGURATION = """
[sampling]
source = hardware
event = r20c4
period = 1000003
filter = cond
user = yes
depth = 16
"""


def serve(guest, *options):
    return Served(guest, "--listen", LISTEN, "--drain-interval", "2s", *options)


def wait_for_metric(guest, pmu, series, least):
    pmu.wait_until(lambda: metrics(guest)[series] >= least)


@pytest.fixture
def offline_cpu(guest):
    guest.write(ONLINE, "0")
    yield
    guest.write(ONLINE, "1")


def sample_on_cpu_1(guest, pmu):
    subject = guest.start(["taskset", "-c", "1", install_subject(guest)])
    play(pmu, [IN_USER, IN_USER, IN_KERNEL])
    subject.stop()


def test_cpu_is_sampled_when_it_comes_and_when_it_returns(guest, pmu, offline_cpu):
    pmu.act_as("intel-lbr")
    daemon = serve(guest, "--source", "hardware", "--bursts", "no")
    assert [event.cpu for event in pmu.events()] == [0]

    guest.write(ONLINE, "1")
    sample_on_cpu_1(guest, pmu)
    guest.check(f"echo 0 > {ONLINE}; echo 1 > {ONLINE}")
    sample_on_cpu_1(guest, pmu)

    wait_for_metric(guest, pmu, "brprof_samples_total", 6 * ROUNDS)
    expected = {
        "brprof_sampled_cpus": 2,
        'brprof_context_samples_total{context="user"}': 4 * ROUNDS,
        'brprof_context_samples_total{context="kernel"}': 2 * ROUNDS,
        'brprof_context_branches_total{context="user"}': 8 * ROUNDS,
        'brprof_context_branches_total{context="kernel"}': 2 * ROUNDS,
    }
    page = metrics(guest)
    assert {series: page[series] for series in expected} == expected
    assert sorted(event.cpu for event in pmu.events()) == [0, 1]
    daemon.stop()


@pytest.mark.any_kernel("6.1")
def test_configured_daemon_reports_a_lowered_rate_throttling_and_multiplexing(guest, pmu, limits):
    throttles = 'brprof_lost_total{what="throttles"}'
    multiplexed = 'brprof_lost_total{what="multiplexed_milliseconds"}'
    pmu.act_as("intel-lbr")
    guest.write("/tmp/brprofd.conf", CONFIGURATION)
    daemon = serve(guest, "--config", "/tmp/brprofd.conf")
    assert {(event.type, event.config, event.period, event.branch_sample_type)
            for event in pmu.events()} == {(TYPE_RAW, 0x20c4, 1000003, COND | USER_BIT | TYPE_SAVE)}
    page = metrics(guest)
    assert (page[throttles], page[multiplexed]) == (0, 0)

    limits.set(rate=250)
    daemon.process.wait_for_output(f"max_sample_rate has fallen from {limits.usual_rate} to 250")
    assert metrics(guest)["brprof_max_sample_rate"] == 250

    pmu.play([IN_USER])
    wait_for_metric(guest, pmu, throttles, 1)
    pmu.stop()

    guest.start(["perf", "record", "--no-buildid", "--no-bpf-event", "--synth=no", "--all-cpus",
                 "-e", "cycles:D", "-c", "100000007", "-j", "any_call", "-o", "/tmp/rival.data"])
    wait_for_metric(guest, pmu, multiplexed, 1)
    daemon.stop()
