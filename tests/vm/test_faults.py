# SPDX-License-Identifier: BSD-2-Clause
"""The service's limits, exclusions and restart under systemd; a real change of date; counters."""

import pytest

from .scripted import TYPE_RAW
from .served import BRPROF, START_TIMEOUT, Served
from .test_service import export, service, status  # noqa: F401


def test_service_has_its_limits_excludes_a_unit_and_restarts(service):  # noqa: F811
    service.write("/etc/brprof/brprofd.conf", "[sampling]\nsource = stacks\nexclude_units = hush\n")
    pid = status(service)["pid"]
    cgroup = "/sys/fs/cgroup/system.slice/brprofd.service"
    assert service.check(f"cd {cgroup} && cat memory.max cpu.weight pids.max").split() == [
        str(1 << 30), "20", "64"]

    for unit in "hush", "loud":
        service.write(f"/run/systemd/system/{unit}.service",
                      "[Service]\nCPUWeight=1\nExecStart=/usr/bin/sha1sum /dev/zero\n")
    service.check("systemctl daemon-reload && systemctl start hush loud")
    service.wait_until("/usr/local/bin/brprof export --format folded --unit loud | grep sha1sum",
                       START_TIMEOUT)
    units = {process.get("unit") for process in export(service)["processes"]}
    service.check("systemctl stop hush loud")
    assert "loud.service" in units and "hush.service" not in units

    service.check(f"kill -KILL {pid}")
    service.wait_until(f"! kill -0 {pid} && systemctl is-active brprofd", START_TIMEOUT)


@pytest.mark.kernels("6.12")
def test_setting_the_date_both_ways_loses_no_window(guest):
    daemon = Served(guest, "--source", "stacks", "--flush-interval", "1s")
    before = daemon.profile_with(1)["totals"]["samples"]
    now = int(guest.check("date +%s"))
    try:
        for shift in 400, -400:
            then = now + shift * 86400
            guest.check(f"date --set @{then}")
            guest.wait_until(f"{BRPROF} export --format folded --since @{then}"
                             f" --until @{then + 999} | grep .", START_TIMEOUT)
    finally:
        guest.check(f"date --set @{now + 60}")
    assert daemon.profile("--since", f"@{now - 999}", "--until", f"@{now + 999}")["totals"][
        "samples"] >= before > 0
    assert "gap_milliseconds" not in daemon.status()["totals"].get("lost", {})
    daemon.stop()


@pytest.mark.kernels("6.12")
def test_counters_key_opens_its_events_beside_the_sampling_one(guest, pmu):
    pmu.act_as("intel-arch-lbr")
    guest.write("/tmp/brprofd.conf", "[sampling]\ncounters = r1d1,rc0\n")
    daemon = Served(guest, "--config", "/tmp/brprofd.conf")
    assert [(event.type, event.config) for event in pmu.events()
            if event.cpu == 0 and not event.leader] == [(TYPE_RAW, 0x1d1), (TYPE_RAW, 0xc0)]
    assert daemon.status()["counters"] == "r1d1,rc0"
    daemon.stop()
