# SPDX-License-Identifier: BSD-2-Clause
"""Names that need a machine of their own: modules, older kernels' BPF, and a confined service."""

import json
import re
import subprocess
import time
from collections import Counter

import pytest

from harness.names import PROGRAMS
from harness.paths import BUILD, CHECKOUT

CONTAINER = "0123456789abcdef" * 4
WORK = f"names-{CONTAINER}"
ENOUGH_SAMPLES = 10
PATIENCE = 180


def build(guest, name, *arguments):
    program = guest.shared / name
    subprocess.run(["cc", "-D_GNU_SOURCE", "-pthread", *arguments, "-o", program], check=True)
    program.chmod(0o755)
    return program


def export(guest, *options):
    return json.loads(guest.check([BUILD / "brprof", "export", "--format", "json", *options]))


def wait_for_programs(guest, comms, *query):
    """The busiest process of each name. Names can take longer than a query waits for them."""
    deadline = time.monotonic() + PATIENCE
    while True:
        busiest = {process["comm"]: process
                   for process in reversed(export(guest, *query)["processes"])
                   if process["totals"]["samples"] >= ENOUGH_SAMPLES}
        if comms <= busiest.keys():
            return busiest
        assert time.monotonic() < deadline, busiest.keys()


def frames(profile):
    return [frame for process in profile["processes"] for stack in process["stacks"]
            for frame in stack["frames"]]


@pytest.mark.kernels("6.1")
def test_module_and_bpf_program_loaded_during_a_run_are_named_as_kallsyms_names_them(guest):
    run_bpf = build(guest, "run_bpf", PROGRAMS / "run_bpf.c", "-lbpf")
    [module] = guest.machine.kernel.modules.glob("*-overlay.ko")
    guest.write("/tmp/overlay.ko", module.read_bytes())
    guest.check("rmmod overlay; mkdir -p /tmp/names/a/deep /tmp/names/b /tmp/names/both")
    script = f"""sleep 0.6; insmod /tmp/overlay.ko; sleep 0.6; cd /tmp/names
                 mount -t overlay -o lowerdir=a:b none both
                 i=0; while [ $i -lt 500 ]; do echo both/*/*; i=$((i + 1)); done >/dev/null
                 umount both; {run_bpf}"""
    guest.check([BUILD / "brprof", "record", "--source", "stacks", "-F", "199", "-o",
                 "/tmp/names.brprof", "--", "sh", "-ec", script])
    listed = guest.check(["grep", "-F", "[overlay]", "/proc/kallsyms"])

    starts = [(int(address, 16), name) for address, name in re.findall(r"(\w+) [tT] (\S+)", listed)]
    places = frames(export(guest, "-i", "/tmp/names.brprof"))
    in_module = [place for place in places if place.get("file") == "[overlay]"]
    assert in_module
    for place in in_module:
        address = int(place["address"], 16)
        nearest = [max(start for start, _ in starts if start <= address - back) for back in (0, 1)]
        assert any((start, place["symbol"]) in starts for start in nearest)
    assert any(re.fullmatch(r"bpf_prog_\w{16}_churn", place.get("symbol", "")) for place in places)


def test_daemon_that_cannot_change_its_user_names_only_what_a_units_user_may_read(systemd_guest):
    """It runs with the service's capabilities and its filter on system calls."""
    guest = systemd_guest
    built = build(guest, "work", PROGRAMS / "work.c", PROGRAMS / "busy.c")
    guest.check(f"install -m 755 {built} /var/tmp/open; install -m 711 {built} /var/tmp/closed;"
                f"install -m 755 {BUILD}/brprofd /var/tmp/brprofd")
    confinement = re.findall(r"^(?:\w*Capabilit|SystemCall|NoNew|Restrict|ProtectSystem).*",
                             (CHECKOUT / "systemd/brprofd.service.in").read_text(), re.M)
    units = {
        "names-daemon": ["Type=notify", "User=daemon", "RuntimeDirectory=names", *confinement,
                         "ExecStart=/var/tmp/brprofd --source stacks --listen off "
                         "--overhead-budget off "
                         "--socket /run/names/socket --state-dir /run/names/state"],
        WORK: ["Type=forking", "User=nobody", "ExecStart=/bin/sh -c "
               "'/var/tmp/open spin=500; /var/tmp/closed spin=500; sleep 600 &'"],
    }
    for name, lines in units.items():
        guest.write(f"/run/systemd/system/{name}.service", "\n".join(["[Service]", *lines, ""]))
    query = ["--socket", "/run/names/socket", "--unit", f"{WORK}.service"]
    try:
        guest.check(f"systemctl start names-daemon && systemctl start {WORK}")
        processes = wait_for_programs(guest, {"open", "closed"}, *query)
        # The daemon has a mount namespace of its own, and still reads the file at the umount.
        guest.check("mkdir -p /run/scratch && mount -t tmpfs none /run/scratch && "
                    "cp /var/tmp/open /run/scratch/brief && /run/scratch/brief spin=1000 && "
                    "umount /run/scratch")
        brief = wait_for_programs(guest, {"brief"}, *query[:2])["brief"]
    finally:
        guest.run(f"systemctl stop {WORK} names-daemon; rm /run/systemd/system/names-*;"
                  "rm /var/tmp/open /var/tmp/closed /var/tmp/brprofd")

    assert "busy" in {stack["frames"][0].get("symbol") for stack in brief["stacks"]}
    for comm, expected in ("open", "busy"), ("closed", None):
        names = Counter()
        for stack in processes[comm]["stacks"]:
            # In a slow guest, more samples can land in the kernel than in the program.
            if stack["frames"][0]["context"] == "user":
                names[stack["frames"][0].get("symbol")] += stack["samples"]
        assert names.most_common(1)[0][0] == expected
        assert processes[comm]["uid"] == 65534
        assert processes[comm]["cgroup"] == f"/system.slice/{WORK}.service"
        assert processes[comm]["container"] == CONTAINER
