# SPDX-License-Identifier: BSD-2-Clause
"""A user sees only the processes that they could have ptraced, and no kernel address."""

import grp
import json
import os
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness.daemon import Daemon
from harness.recording import running_app
from harness.users import ALICE, BOB, User

GROUP = grp.getgrnam("daemon")
EVERYONE = {"alice", "bob", "root", "undumpable", "setuid", "capable"}


def command_as(user, *options):
    return f"setpriv --reuid {user.uid} --regid {user.gid} --clear-groups {' '.join(options)}"


@pytest.fixture(scope="module")
def shared(module_tools, spin):
    """A daemon that has sampled processes of several owners, each named as in EVERYONE."""
    setuid = shutil.copy(spin, module_tools.directory / "as-bob")
    os.chown(setuid, BOB.uid, BOB.gid)
    setuid.chmod(0o4755)
    capable = command_as(ALICE, "--inh-caps +net_raw --ambient-caps +net_raw")
    shell = module_tools.start("sh", "-ec", f"""
        read _
        {command_as(ALICE)} sh -c '{spin} name=alice main=50 kernel=50; true'
        {command_as(BOB)} sh -c '{spin} name=bob main=50; true'
        {spin} name=root main=50
        {command_as(ALICE)} sh -c '{spin} dumpable=0 name=undumpable main=50; true'
        {command_as(ALICE)} sh -c '{setuid} name=setuid main=50; true'
        {capable} sh -c '{spin} name=capable main=50; true'
        """)
    with closing(Daemon(module_tools)) as daemon:
        options = ("--pid", shell.pid, "--source", "stacks", "-F", 999, "--group", GROUP.gr_name)
        daemon.start(*options)
        assert shell.wait(b"\n").status == 0
        daemon.stop()
        yield daemon.start(*options[2:], "--pid", module_tools.start(spin, "wait").pid)


def names(processes):
    return {process["comm"] for process in processes} & EVERYONE


@pytest.mark.parametrize("user, visible", [
    (None, EVERYONE), (User(64003, GROUP.gr_gid), EVERYONE),
    (User(64003, 64003, (64004, GROUP.gr_gid)), EVERYONE),
    (ALICE, {"alice"}), (BOB, {"bob"}), (User(ALICE.uid, BOB.gid), set()),
], ids=["root", "primary group", "supplementary group", "alice", "bob", "another gid"])
def test_user_sees_what_they_could_have_ptraced(shared, tools, user, visible):
    assert names(shared.call("ListProcesses", user)["processes"]) == visible
    for profile in shared.profile(user), tools.export("--socket", shared.socket, user=user):
        assert names(profile.processes) == visible
        assert profile.totals["samples"] == sum(process["totals"]["samples"]
                                                for process in profile.processes)
    assert {name for name in EVERYONE
            if shared.call("Advise", user, comm=name)["samples"]} == visible


def test_filter_does_not_open_another_users_process(shared):
    pid = shared.profile().process(comm="bob")["pid"]
    assert shared.profile(ALICE, pid=pid).totals["samples"] == 0


def test_ordinary_user_gets_no_kernel_address(shared, tools):
    kernel_address = re.compile(r"0xffff[0-9a-f]{12}")
    assert kernel_address.search(json.dumps(shared.profile(comm="alice").json))
    for profile in shared.profile(ALICE), tools.export("--socket", shared.socket, user=ALICE):
        assert profile.samples_in("count")
        assert not kernel_address.search(json.dumps(profile.json))


def test_download_holds_nothing_of_other_users_or_of_the_kernels_layout(shared, tools):
    with shared.connect(ALICE) as client:
        image = bytes.fromhex("".join(piece["data"] for piece in client.stream("Download")))
    assert b"alice" in image and b"undumpable" not in image and b"as-bob" not in image
    with closing(sqlite3.connect(tools.write("download", image))) as database:
        assert not database.execute("SELECT * FROM mappings WHERE start_address < 0").fetchall()


def test_history_is_closed_to_other_users(shared, tools):
    assert "Permission denied" in tools.try_brprof(
        "report", "-i", shared.state / "history.db", user=ALICE).complaint()
    assert all(path.stat().st_mode & 0o077 == 0 for path in [shared.state, *shared.state.iterdir()])


def test_processes_of_another_boot_are_private(daemon):
    recording = running_app()
    recording.sample()
    assert daemon.replay(recording).profile().processes
    assert not daemon.profile(ALICE).processes
