# SPDX-License-Identifier: BSD-2-Clause
"""The installed service works, with all its hardening, on a stock Debian system."""

import json
import os
import re
import subprocess

import pytest

from harness.paths import BUILD, CHECKOUT

AS_STRANGER = "setpriv --reuid 64001 --regid 64001 --clear-groups"
MANAGER_SETTINGS = "/run/systemd/system.conf.d/memlock.conf"
CAP_DAC_READ_SEARCH, CAP_SYS_CHROOT, CAP_SYS_PTRACE, CAP_SYS_ADMIN, CAP_SYSLOG = 2, 18, 19, 21, 34


@pytest.fixture
def service(systemd_guest, tmp_path):
    subprocess.run(["make", "-C", CHECKOUT, "install", f"DESTDIR={tmp_path}",
                    f"BUILD={os.path.relpath(BUILD, CHECKOUT)}"], check=True)
    systemd_guest.lay_over_root(tmp_path)
    systemd_guest.check("systemd-sysusers brprof.conf && systemctl daemon-reload"
                        " && systemctl enable brprofd && systemctl start brprofd.socket")
    yield systemd_guest
    print(systemd_guest.run("journalctl -u brprofd -o short-monotonic").stdout)
    systemd_guest.check("systemctl disable --now brprofd.socket brprofd"
                        " && rm -r /etc/brprof /var/lib/brprof")


def status(guest):
    return json.loads(guest.check("""echo '{"method":"io.brprof.Status"}' |"""
                                  " socat -t 100 - UNIX:/run/brprof/io.brprof"))["parameters"]


def export(guest, prefix=""):
    return json.loads(guest.check(f"{prefix} /usr/local/bin/brprof export --format json"))


def frames(profile):
    return [place for process in profile["processes"] for stack in process["stacks"]
            for place in stack["frames"]]


def test_service_starts_on_demand_and_profiles_the_whole_machine(service):
    assert service.read("/proc/sys/kernel/perf_event_paranoid") == "3\n"
    answer = status(service)
    assert answer["scope"] == "the whole machine"
    assert service.check("systemctl is-active brprofd") == "active\n"
    credentials = service.read(f"/proc/{answer['pid']}/status")
    assert not re.search(r"^Uid:\s+0\s", credentials, re.M)
    assert int(re.search(r"CapEff:\s+(\w+)", credentials)[1], 16) == sum(
        1 << bit for bit in (CAP_DAC_READ_SEARCH, CAP_SYS_CHROOT, CAP_SYS_PTRACE, CAP_SYS_ADMIN,
                             CAP_SYSLOG))

    stranger = service.start(f"exec {AS_STRANGER} dd if=/dev/zero of=/dev/null bs=1")
    service.wait_until(f"/usr/local/bin/brprof export --format folded --pid {stranger.pid}"
                       r" | grep -E ';(__libc_|__GI_)*(read|write);.*[a-z0-9]_\[k\]'")
    stranger.kill()
    assert any(place["context"] == "kernel" and "address" in place
               for place in frames(export(service)))

    own = export(service, AS_STRANGER)
    assert "dd" in {process["comm"] for process in own["processes"]}
    assert {process["comm"] for process in own["processes"]} <= {"dd", "setpriv", "brprof"}
    assert not any(place["context"] == "kernel" and "address" in place for place in frames(own))

    metrics = service.check("curl --silent --fail http://127.0.0.1:10093/metrics")
    assert int(re.search(r"^brprof_samples_total (\d+)$", metrics, re.M)[1]) > 0


@pytest.fixture
def little_locked_memory(service):
    """The default of 8 MiB is just short of the rings of 16 CPUs, and 1 MiB of those here."""
    service.check("mkdir -p /run/systemd/system.conf.d")
    service.write(MANAGER_SETTINGS, "[Manager]\nDefaultLimitMEMLOCK=1M\n")
    service.check("systemctl daemon-reload")
    yield
    service.check(f"rm {MANAGER_SETTINGS} && systemctl daemon-reload")


@pytest.mark.usefixtures("little_locked_memory")
def test_service_reloads_captures_logs_to_the_journal_and_keeps_its_history(service):
    def configure(frequency):
        """At higher rates the emulated daemon spends minutes on unwind tables."""
        service.write("/etc/brprof/brprofd.conf",
                      f"[sampling]\nfrequency = {frequency}\nsource = stacks\n")

    configure(1)
    service.check("systemctl start brprofd")
    configure(2)
    service.check("systemctl reload brprofd")
    service.wait_until("journalctl -u brprofd -o cat | grep -E 'reloaded the|old settings stay'")
    assert status(service)["frequency"] == 2
    service.check("/usr/local/bin/brprof capture --source stacks -F 1 -d 1ms -o /tmp/captured")

    configure("fast")
    service.check("systemctl reload brprofd")
    service.wait_until("journalctl -u brprofd -p err -o cat | grep 'line 2'")
    assert status(service)["frequency"] == 2

    configure(1)
    service.check("systemctl restart brprofd")
    assert 2 in {window["frequency"] for window in export(service)["windows"]}
    assert service.run(f"{AS_STRANGER} cat /var/lib/brprof/history.db").status != 0

    service.check("rm -r /var/lib/brprof && systemctl kill --kill-who=main -s HUP brprofd")
    service.wait_until("test -s /var/lib/brprof/history.db && systemctl is-active brprofd")
    assert "state directory" in service.check("journalctl -u brprofd -o cat")
