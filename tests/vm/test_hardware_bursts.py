# SPDX-License-Identifier: BSD-2-Clause
"""Where the LBR makes context switches costly, the daemon samples in bursts."""

import re
import signal

import pytest

from harness.guests.pmu import FAKE_CPUINFO
from harness.guests.script import Branch, Sample
from .served import BRPROF, Served

SCRIPT = [Sample(0x1018, [Branch(0x1040, 0x1010)])]
FREQUENCY = 10
MEGAHERTZ = 1000
SWITCH_SECONDS = (96 + 8) * 50e-9  # as docs/hardware.md has it for Skylake
FAKE_STAT = "/tmp/stat"

pytestmark = pytest.mark.any_kernel("6.1")


def switches_of(guest):
    return int(re.search(r"^ctxt (\d+)", guest.read("/proc/stat"), re.M)[1])


def lost(profile, kind):
    return profile["totals"].get("lost", {}).get(kind, 0)


def is_on(pmu):
    return all(event.enabled for event in pmu.events())


def drained_status(daemon, pmu):
    drains = daemon.status()["tables"]["drains"]
    return pmu.wait_until(lambda: (now := daemon.status())["tables"]["drains"] > drains and now)


@pytest.fixture
def feign_switches(guest):
    """A function that adds a million million to the kernel's count."""
    def feign():
        guest.write(FAKE_STAT, re.sub(r"(?m)^ctxt \d+", f"ctxt {switches_of(guest) + 10**12}",
                                      guest.read("/proc/stat")))
        guest.check(f"mountpoint -q /proc/stat || mount --bind {FAKE_STAT} /proc/stat")

    yield feign
    guest.run("umount --lazy /proc/stat")


def start_switching(guest):
    """Two processes keep one CPU busy, and hand it to each other all the time."""
    return guest.start("exec taskset -c 1 sh -c 'yes | cat > /dev/null'")


def switch_seconds(daemon, pmu):
    return drained_status(daemon, pmu)["cost"].get("switch_seconds", 0)


def check_switches(guest, pmu, daemon):
    cost = switch_seconds(daemon, pmu)
    switches, paid = switches_of(guest), pmu.switches().count
    load = start_switching(guest)
    pmu.wait_for_samples(sum(pmu.tallies().delivered) + 40)
    load.kill()
    assert 0 < pmu.switches().count - paid < (switches_of(guest) - switches) / 2
    cost = switch_seconds(daemon, pmu) - cost
    assert cost < (switches_of(guest) - switches) / 2 * SWITCH_SECONDS


def hold_up_within_a_burst(pmu, daemon, samples):
    goal = sum(pmu.tallies().delivered) + samples

    def keep_stopped():
        if not is_on(pmu):
            daemon.process.signal(signal.SIGCONT)
            any(is_on(pmu) for _ in range(200))
        daemon.process.signal(signal.SIGSTOP)
        return sum(pmu.tallies().delivered) >= goal

    pmu.wait_until(keep_stopped)
    daemon.process.signal(signal.SIGCONT)


def check_rate(guest, pmu, daemon):
    """A busy CPU gives the frequency, however long the events stay on."""
    busy = guest.start("exec taskset -c 1 sh -c 'echo running; while :; do :; done'")
    busy.wait_for_output("running")
    drained_status(daemon, pmu)
    before = daemon.profile()
    pmu.wait_for_samples(sum(pmu.tallies().delivered) + 20)
    hold_up_within_a_burst(pmu, daemon, 300)
    drained_status(daemon, pmu)
    after = daemon.profile()
    busy.kill()

    def growth(figure):
        return figure(after) - figure(before)

    samples = growth(lambda profile: sum(
        process["totals"]["samples"] for process in profile["processes"]
        if process["pid"] == busy.pid))
    expected = FREQUENCY * growth(lambda profile: sum(
        window.get("duration", 0) for window in profile["windows"]))

    # A guest that its host holds up misses overflows, and a burst may lie across a drain.
    missed = growth(lambda profile: lost(profile, "kernel_samples_estimate"))
    assert 0.5 * expected - missed - 5 < samples < 1.5 * expected + 5
    assert growth(lambda profile: lost(profile, "gap_milliseconds")) > 0

    assert after["windows"][0]["burst_interval"] == 0.487

    # A sample stands for all the cycles between two, and not only for those of its burst.
    assert after["windows"][0]["mean_period"] == pytest.approx(MEGAHERTZ * 10**6 / FREQUENCY,
                                                               rel=0.3)


def check_budget(pmu, daemon, feign_switches):
    """Nothing but the switches can take more than the whole machine."""
    def slowed():
        feign_switches()
        return "over its budget of 100%" in daemon.process.stderr

    pmu.wait_until(slowed)
    status = daemon.status()
    assert status["burst_interval"] == pytest.approx(max(0.487, 0.01 * 20 * status["slowdown"]))
    assert max(event.period for event in pmu.events()) < 2 * MEGAHERTZ * 10**6 / FREQUENCY / 20


def test_few_switches_pay_for_the_lbr_and_the_counts_stay_right(guest, pmu, feign_switches):
    pmu.act_as("intel-lbr")
    pmu.count_cycles(MEGAHERTZ)
    pmu.play(SCRIPT)
    guest.write(FAKE_CPUINFO, re.sub(r"(cpu MHz\s*): .*", rf"\1: {MEGAHERTZ}.000",
                                     guest.read("/proc/cpuinfo")))
    daemon = Served(guest, "-F", str(FREQUENCY), "--drain-interval", "1s",
                    "--overhead-budget", "100%")
    check_switches(guest, pmu, daemon)
    assert "in short bursts, one every 0.49 s" in guest.check([BRPROF, "status"])
    check_rate(guest, pmu, daemon)
    check_budget(pmu, daemon, feign_switches)
    daemon.stop()


def test_without_bursts_each_switch_is_counted(guest, pmu):
    pmu.act_as("intel-lbr")
    daemon = Served(guest, "--bursts", "no", "--drain-interval", "1s")
    assert "burst_interval" not in daemon.status()

    first, cost, second = pmu.switches().count, switch_seconds(daemon, pmu), pmu.switches().count
    load = start_switching(guest)
    third = pmu.wait_until(lambda: (now := pmu.switches().count) > second + 5000 and now)
    load.kill()
    cost = switch_seconds(daemon, pmu) - cost
    last = pmu.switches().count

    rounding = 0.001
    assert (third - second) * SWITCH_SECONDS - rounding <= cost
    assert cost <= (last - first) * SWITCH_SECONDS + rounding
    daemon.stop()
