# SPDX-License-Identifier: BSD-2-Clause
"""The Debian package's whole life under dpkg and systemd."""

import json
import re
import subprocess

import pytest

from harness.builds import build_package, run
from .test_service import status

CONFIGURATION = "/etc/brprof/brprofd.conf"
HISTORY = "/var/lib/brprof/history.db"
UNITS = "brprofd.service brprofd.socket"
DPKG_TIMEOUT = 600

# An emulated daemon takes minutes over the unwind tables of a whole machine, or of one C library.
EDITED = ("[sampling]\nsource = stacks\nfrequency = 7\noverhead_budget = off\n"
          "cgroup = /sys/fs/cgroup/busy.slice\n")
BUSY = b"void _start(void) { for (;;); }"


def repack(package, path, version=None):
    """A copy that is not compressed, which spares the guest's time."""
    tree = path.with_suffix("")
    run(path.parent, "dpkg-deb", "--raw-extract", package, tree)
    if version:
        control = tree / "DEBIAN" / "control"
        control.write_text(re.sub(r"(?m)^Version: .*", f"Version: {version}", control.read_text()))
    run(path.parent, "dpkg-deb", "--build", "--root-owner-group", "-Znone", tree, path)
    return path


def tell_dpkg_of_the_dependencies(guest, package):
    """The guest has the host's files, but an empty /var/lib."""
    depends = run(guest.shared, "dpkg-deb", "--field", package, "Depends")
    names = [dependency.split()[0] for dependency in depends.split(",")]
    fields = "Package", "Status", "Version", "Architecture", "Maintainer"
    stanza = "".join(f"{field}: ${{{field}}}\n" for field in fields) + "Description: a library\n\n"
    guest.check("mkdir -p /var/lib/dpkg/info /var/lib/dpkg/updates && cd /var/lib/dpkg/info"
                f" && touch {' '.join(name + '.list' for name in names)}")
    guest.write("/var/lib/dpkg/status", subprocess.check_output(
        ["dpkg-query", "--show", f"--showformat={stanza}", *names]))


@pytest.fixture
def machine(systemd_guest):
    """Without the host's ban on starting services, or what other tests have installed."""
    systemd_guest.check("rm -rf /usr/sbin/policy-rc.d /etc/dpkg/dpkg.cfg.d /usr/local/lib/systemd"
                        " /usr/local/lib/sysusers.d /etc/brprof"
                        " && sed -i '/^brprof:/d' /etc/passwd /etc/group"
                        " && rm -f /etc/shadow /etc/gshadow")
    program = systemd_guest.shared / "busy"
    subprocess.run(["gcc", "-static", "-nostdlib", "-xc", "-", "-o", program], input=BUSY,
                   check=True)
    systemd_guest.write("/run/systemd/system/busy.service",
                        f"[Service]\nExecStart={program}\nSlice=busy.slice\n")
    yield systemd_guest
    print(systemd_guest.run("journalctl -u brprofd -o short-monotonic").stdout)
    systemd_guest.run("systemctl stop busy.slice; dpkg --purge brprof; rm -r /var/lib/dpkg",
                      DPKG_TIMEOUT)


def samples_of_busy(guest, *options):
    profile = json.loads(guest.check(["/usr/bin/brprof", "export", "--format", "json",
                                      "--unit", "busy", *options]))
    assert {process["unit"] for process in profile["processes"]} == {"busy.service"}
    return profile["totals"]["samples"]


def test_package_is_installed_upgraded_removed_and_purged(machine):
    package = build_package()
    older = repack(package, machine.shared / "older.deb", "0.0.1")
    newer = repack(package, machine.shared / "newer.deb")
    tell_dpkg_of_the_dependencies(machine, package)

    machine.check(["dpkg", "--install", older], DPKG_TIMEOUT)
    assert machine.check(f"systemctl is-active {UNITS}") == "active\nactive\n"

    machine.write(CONFIGURATION, EDITED)
    machine.check("systemctl start busy.slice && systemctl restart brprofd", DPKG_TIMEOUT)
    assert machine.check(f"systemctl is-enabled {UNITS}") == "enabled\nenabled\n"
    first = status(machine)
    assert machine.check(f"stat -c %U /proc/{first['pid']} /var/lib/brprof") == "brprof\nbrprof\n"

    machine.check("systemctl start busy")
    machine.wait_until("/usr/bin/brprof export --format folded --unit busy | grep ';_start '")
    machine.check("systemctl stop busy")
    samples = samples_of_busy(machine)

    assert "over (0.0.1)" in machine.check(["dpkg", "--install", newer], DPKG_TIMEOUT)
    assert machine.check(f"systemctl is-active {UNITS}") == "active\nactive\n"
    second = status(machine)
    assert second["pid"] != first["pid"] and second["frequency"] == 7
    assert machine.check(f"readlink /proc/{second['pid']}/exe") == "/usr/sbin/brprofd\n"
    assert machine.read(CONFIGURATION) == EDITED
    kept = samples_of_busy(machine)
    assert kept >= samples > 0

    machine.check("cp /usr/bin/brprof /tmp/brprof && dpkg --remove brprof", DPKG_TIMEOUT)
    assert machine.run(f"systemctl is-active {UNITS}").stdout == "inactive\ninactive\n"
    machine.check(f"! test -e /usr/sbin/brprofd && ! test -e /proc/{second['pid']}")
    assert machine.read(CONFIGURATION) == EDITED
    left = machine.check(f"/tmp/brprof export --format json --unit busy -i {HISTORY}")
    assert json.loads(left)["totals"]["samples"] == kept

    machine.check("dpkg --purge brprof", DPKG_TIMEOUT)
    assert machine.check("find /etc/systemd/system /etc/brprof /var/lib -path '*brprof*'"
                         " 2>/dev/null; true") == ""
