# SPDX-License-Identifier: BSD-2-Clause
"""Each way to write an excluded unit or cgroup either works or is refused, and status shows it."""

import os
import signal

import pytest

from harness.cgroup import own_cgroup
from harness.users import ALICE
from harness.varlink import request

STACKS = ("--source", "stacks", "--frequency", 999)


def path_of(cgroup):
    """As /proc/PID/cgroup has it."""
    with open("/proc/self/cgroup") as file:
        own = file.read().partition("0::")[2].strip().rstrip("/")
    return f"{own}/{cgroup.path.relative_to(own_cgroup())}"


def start_in(cgroup, spin, below):
    process = cgroup.start(below, spin, "wait", "main=30", "wait")
    process.wait_for_output("waiting")
    return process


def sampled(tools, daemon, cgroup, spin, places, *before):
    """Those of the places whose processes get samples. They start before the daemon does."""
    processes = {place: start_in(cgroup, spin, place) for place in places}
    daemon.adopt(tools.start(*before, *daemon.command("--cgroup", cgroup.path, *STACKS)))
    for process in processes.values():
        process.tell()
        process.wait_for_output("waiting", 2)
    listed = {path for entry in daemon.status().get("exclusions", ()) for path in entry["cgroups"]}
    daemon.stop()
    pids = tools.export("-i", daemon.state / "history.db").pids()
    return {place for place, process in processes.items() if process.pid in pids}, listed


@pytest.mark.slow
def test_every_spelling_excludes_what_it_names_and_no_more(tools, daemon, cgroup, spin):
    top = path_of(cgroup)
    units = {"Vault": "vault.service", "db@.service": "db@1.2.service", "web@": "web@a@b.service",
             "postgres": "postgres@15-main.service", "one@1": "one@1.service",
             "memory": "_memory.service", r"a\x2db.slice": r"a\x2db.slice",
             "luks@my-disk": r"luks@my\x2ddisk.service", r"c\\x2dd.Scope": r"c\x2dd.scope",
             "n" * 247: "n" * 247 + ".service"}
    cgroups = {f"0::{top}/proc": "proc", f"/sys/fs/cgroup{top}/mount": "mount",
               f"{cgroup.path}//slashes/./": "slashes", f"{top[1:]}/relative": "relative",
               rf"{top}/with\x20blank": "with blank", "bare.service": "x.slice/bare.service"}
    kept = {"vault2.service", "db.service", "db@1.scope", "dbs@1.service", "one@2.service",
            "postgres.scope", "other/proc", "with"}
    daemon.config.write_text(f"[sampling]\nexclude_units = {' '.join(units)}\n"
                             f"exclude_cgroups = {', '.join(cgroups)}\n")
    excluded = [*units.values(), *cgroups.values()]
    assert sampled(tools, daemon, cgroup, spin, [*excluded, *kept]) == (
        kept, {f"{top}/{place}" for place in excluded})


def test_cgroup_far_below_an_excluded_one_is_excluded(tools, daemon, cgroup, spin):
    daemon.config.write_text("[sampling]\nexclude_units = vault\n")
    kept = "open" + "/d" * 40
    assert sampled(tools, daemon, cgroup, spin, ["vault.service" + "/d" * 70, kept])[0] == {kept}


def test_alias_excludes_the_unit_that_it_leads_to(tools, daemon, cgroup, spin):
    daemon.config.write_text("[sampling]\nexclude_units = second-name\n")
    script = ("mount -t tmpfs none /run && mkdir -p /run/systemd/system && cd /run/systemd/system "
              '&& touch real.service && ln -s real.service second-name.service && exec "$@"')
    assert sampled(tools, daemon, cgroup, spin, ["real.service", "open.service"],
                   "unshare", "--mount", "sh", "-c", script, "sh")[0] == {"open.service"}


def test_full_lists_of_long_names_fit(tools, daemon, cgroup, spin):
    names = [f"{number:02}{'x' * 240}" for number in range(32)]
    daemon.config.write_text(
        f"[sampling]\nexclude_units = {', '.join(names)}\n"
        f"exclude_cgroups = {', '.join(f'{path_of(cgroup)}/{name}' for name in names)}\n")
    places = [names[-1], f"{names[-1]}.service", f"{names[-1]}@1.service", "open"]
    assert sampled(tools, daemon, cgroup, spin, places)[0] == {"open"}


@pytest.mark.unprivileged
@pytest.mark.parametrize("line, words", [
    ("exclude_units = vault# secret", "'vault#' has a #"),
    ('exclude_units = "vault # secret"', "'#' has a #"),
    ("exclude_units = db@*.service", "db@.service"), ("exclude_units = db{1,2}", "pattern"),
    ("exclude_units = backup.timer", "no processes"), ("exclude_units = -.slice", "root"),
    ("exclude_units = a=b", "has a ="), ("exclude_units = vault.", "'vault.'"),
    ("exclude_units = vault, \\", "backslash"), (f"exclude_units = {'n' * 248}", "longer"),
    ("exclude_cgroups = 4:memory:/a", "0::"), ("exclude_cgroups = 0::/", "root"),
    ("exclude_cgroups = /sys/fs/cgroup/", "root"), ("exclude_cgroups = /my app", r"\x20"),
    ("exclude_cgroups = /a/cgroup.procs", "directory"),
    (f"exclude_cgroups = /{'n' * 256}", "255 bytes"),
], ids=lambda text: text[:36])
def test_entry_that_could_match_nothing_is_refused_by_name(daemon, tools, line, words):
    daemon.config.write_text(f"[sampling]\n{line}\n")
    complaint = tools.run(*daemon.command("--replay", "unread")).complaint()
    assert "line 2" in complaint and words in complaint


@pytest.mark.unprivileged
def test_second_list_does_not_replace_the_first(daemon, tools):
    command = daemon.command("--replay", "unread", "--exclude-units", "a", "--exclude-units", "b")
    assert "twice" in tools.run(*command).complaint(2)


def test_status_shows_root_what_each_entry_matches_now(daemon, tools, cgroup, spin):
    daemon.start("--cgroup", cgroup.path, *STACKS, "--exclude-units", "hush@.service, mistyped")
    nothing = {"key": "exclude_units", "processes": 0, "cgroup_count": 0, "cgroups": []}
    assert daemon.status()["exclusions"] == [{**nothing, "entry": "hush@.service"},
                                             {**nothing, "entry": "mistyped"}]

    for below in "hush@0.service/hush@0.service", *(f"hush@{n}.service" for n in range(9)):
        start_in(cgroup, spin, below)
    assert daemon.status()["exclusions"][0] == {
        "key": "exclude_units", "entry": "hush@.service", "processes": 10, "cgroup_count": 9,
        "cgroups": [f"{path_of(cgroup)}/hush@{n}.service" for n in range(8)]}
    text = " ".join(tools.brprof("status", "--socket", daemon.socket).stdout.split())
    assert "hush@.service matches 10 processes in: /" in text and "and 1 more" in text
    assert "mistyped matches nothing now" in text
    assert "hush" not in str(daemon.call("Status", ALICE))


@pytest.mark.slow
def test_status_calls_that_wait_together_are_each_answered_in_order(daemon):
    daemon.start("--pid", os.getpid(), *STACKS, "--exclude-units", "absent")
    daemon.process.signal(signal.SIGSTOP)
    clients = [daemon.connect() for _ in range(20)]
    for client in clients:
        client.send(request("Status"))
        client.send(request("org.varlink.service.GetInfo"))
    for client in clients[::2]:
        client.socket.close()
    daemon.process.signal(signal.SIGCONT)
    for client in clients[1::2]:
        with client:
            assert client.receive()["parameters"]["exclusions"][0]["entry"] == "absent"
            assert client.receive()["parameters"]["product"] == "brprofd"
