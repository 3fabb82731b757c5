# SPDX-License-Identifier: BSD-2-Clause
"""The project builds for other architectures, and records with the kernel's own POWER driver."""

from collections import Counter

import pytest

from harness.guests.cross import cross_build, cross_compiler, fetch_sysroot
from .scripted import Recorded, install_subject
from .served import START_TIMEOUT

CGROUP = "/sys/fs/cgroup/subject"
EM_AARCH64 = 183
# Four calls, their returns and the loop. Part of a round would favour some of them.
BRANCHES_A_ROUND = 9
OVERFLOWED = 0x80000000
MMCR0_ALERT_OCCURRED = 0x80
MMCRA_BHRB_DISABLED = 1 << 37
REGISTERS = {"sier", "mmcra", "sier2", "sier3", "siar", "sdar",
             *(f"mmcr{number}" for number in range(4)), *(f"pmc{number}" for number in range(1, 7))}


def test_project_builds_for_arm64():
    programs = cross_build(fetch_sysroot("arm64"))
    for name in ("brprof", "brprofd"):
        assert int.from_bytes((programs / name).read_bytes()[18:20], "little") == EM_AARCH64


def record_subject(guest, sysroot):
    """While the emulated PMU counts, the guest is slow: the history is read on the host."""
    subject = install_subject(guest, cross_compiler(sysroot))
    guest.check(["mkdir", "-p", CGROUP])
    daemon = guest.start([cross_build(sysroot) / "brprofd", "--config", "/dev/null",
                          "--listen", "off", "--state-dir", "/tmp/state", "--cgroup", CGROUP,
                          "--user", "--event", "instructions", "--period", "300007",
                          "--depth", 2 * BRANCHES_A_ROUND, "--overhead-budget", "off"])
    daemon.wait_for_output("brprofd: ready", START_TIMEOUT)
    guest.check(f"echo $$ > {CGROUP}/cgroup.procs && exec {subject} calls 2000000", START_TIMEOUT)
    assert daemon.stop(START_TIMEOUT).status == 0

    history = guest.shared / "history"
    history.write_bytes(guest.read_bytes("/tmp/state/history.db"))
    return Recorded(history)


def test_daemon_records_the_bhrb_in_the_ratio_of_the_source_with_registers(power_guest,
                                                                           power_sysroot):
    profile = record_subject(power_guest, power_sysroot)

    assert profile.json["source"] == "hardware"
    calls = Counter()
    for edge in profile.all("edges"):
        if edge["from"].get("symbol") == "main":
            calls[edge["to"].get("symbol")] += edge["count"]
    assert calls["often"] / calls["seldom"] == pytest.approx(3, rel=0.15)

    # The emulator also interrupts the kernel. BPF counts such a sample at its user frame.
    hottest = max((row for row in profile.all("registers") if "mmcra" in row),
                  key=lambda row: row["mmcra"]["samples"])
    assert hottest["at"]["symbol"] in ("main", "often", "seldom")
    assert hottest.keys() - {"at"} == REGISTERS
    assert hottest["mmcr0"]["samples"] <= hottest["mmcra"]["samples"]
    assert int(hottest["mmcr0"]["always_set"], 16) & MMCR0_ALERT_OCCURRED
    assert int(hottest["pmc5"]["min"], 16) >= OVERFLOWED
    assert not int(hottest["mmcra"]["ever_set"], 16) & MMCRA_BHRB_DISABLED


def test_kernel_branches_are_refused(power_guest, power_sysroot):
    result = power_guest.run([cross_build(power_sysroot) / "brprof", "record", "-o", "/tmp/refused",
                              "--source", "hardware", "--kernel", "--all"], START_TIMEOUT)
    assert result.status == 1
    assert "POWER10 BHRB gives branches in user space only" in result.stderr
