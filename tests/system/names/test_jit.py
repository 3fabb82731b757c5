# SPDX-License-Identifier: BSD-2-Clause
"""Generated code is named from its process's map or dump, and from nothing planted there."""

import os
import sqlite3
from contextlib import closing

import pytest

from harness.names import follow, leaves, profile_with, record, share, step
from harness.users import ALICE, BOB
from harness.waiting import wait_for

LINE = "10000000 6 planted\n"

# The map of a process that is run so can be reached only through its namespaces.
PRIVATE_TMP = ("unshare", "-m", "sh", "-c",
               'exec 3<"$0"; mount -t tmpfs x /tmp && cat <&3 >/tmp/app && chmod 755 /tmp/app && '
               'exec "$@"')


def as_alice(program, *steps):
    return (*PRIVATE_TMP, program, "setpriv", f"--reuid={ALICE.uid}", f"--regid={ALICE.gid}",
            "--clear-groups", "/tmp/app", *steps)


def test_map_is_read_after_a_brief_command_has_ended(tools, alpha):
    profile = record(tools, alpha, "announce=LazyCompile:*fib app.js:1", "generated=100")
    os.unlink(f"/tmp/perf-{profile.process(comm='alpha')['pid']}.map")
    assert share("LazyCompile:*fib app.js:1", *profile.processes) > 0.9


def test_one_map_serves_a_process_under_all_of_its_names(tools, alpha):
    profile = record(tools, alpha, "announce=fib", "generated=100", "name=worker", "generated=100")
    os.unlink(f"/tmp/perf-{profile.process(comm='worker')['pid']}.map")
    for comm in "alpha", "worker":
        assert share("fib", profile.process(comm=comm)) > 0.9


def generated(profile):
    """The samples in the generated code, by name."""
    return leaves({"stacks": [stack for stack in profile.all("stacks")
                              if stack["frames"][0]["address"].startswith("0x1000000")]})


def test_code_without_a_map_is_in_the_file_jit_and_has_no_name(tools, alpha):
    stacks = record(tools, alpha, "generated=50").all("stacks")
    assert {(frame["file"], frame.get("symbol")) for stack in stacks
            if (frame := stack["frames"][0])["address"].startswith("0x1000000")
            } == {("[jit]", None)}


@pytest.mark.parametrize("late", ["announce", "load"])
def test_a_file_that_is_written_at_the_exit_names_the_samples_of_every_drain(tools, alpha, late):
    profile = record(tools, alpha, "generated=1100", f"{late}=late")
    if late == "announce":
        os.unlink(f"/tmp/perf-{profile.process(comm='alpha')['pid']}.map")
    assert set(generated(profile)) == {"late"}


def test_a_late_map_with_two_functions_at_an_address_names_neither(tools, daemon, alpha):
    process = follow(tools, daemon, *as_alice(
        alpha, "wait=ready", "generated=100", "wait=ran", "announce=one", "announce=other",
        "spin=100", "wait=done"))
    step(process, "ran")
    profile_with(daemon, None)
    step(process, "done")
    assert set(generated(profile_with(daemon, "alpha"))) == {None}


def count_stored(daemon, query):
    with closing(sqlite3.connect(f"file:{daemon.state}/history.db?mode=ro", uri=True)) as history:
        return history.execute(query).fetchone()[0]


@pytest.mark.parametrize("ending", [(), ("wait=done",)], ids=["at_exit", "while_idle"])
def test_late_names_reach_the_samples_that_the_history_has_stored(tools, daemon, alpha, ending):
    process = tools.start(alpha, "wait=ready", "generated=100", "wait=ran", "announce=late",
                          *ending)
    process.wait_for_output("ready")
    daemon.start("--pid", process.pid, "-F", 999, "--source", "stacks", "--flush-interval", "1s")
    step(process, "ran")
    before = generated(profile_with(daemon, None))
    wait_for(lambda: daemon.status()["history"]["size"] and count_stored(
        daemon, "SELECT count(*) FROM binaries WHERE path = '[jit]'"), "a write")

    process.tell()
    after = generated(profile_with(daemon, "late"))
    os.unlink(f"/tmp/perf-{process.pid}.map")
    assert set(before) == {None} and set(after) == {"late"}

    daemon.stop()
    assert generated(tools.export("-i", daemon.state / "history.db")) == after


def test_late_names_are_not_given_to_another_user(tools, daemon, alpha):
    process = follow(tools, daemon, *as_alice(
        alpha, "wait=ready", "generated=100", "wait=ran", "announce=belated", "wait=done"))
    step(process, "ran")
    profile_with(daemon, None)
    step(process, "done")
    profile_with(daemon, "belated")

    for summed in False, True:
        assert b"belated" in daemon.download(f"all-{summed}", summed=summed).read_bytes()
        assert b"belated" not in daemon.download(f"bob-{summed}", BOB, summed=summed).read_bytes()


def test_a_dumps_times_settle_an_address_that_is_reused_within_a_drain(tools, daemon, alpha):
    process = follow(tools, daemon, alpha, "wait=ready", "load=never", "load=first",
                     "generated=100", "load=after", "wait=ran", "load=second", "generated=100",
                     "wait=done")
    step(process, "ran")
    profile_with(daemon, "first")
    step(process, "done")
    assert set(generated(profile_with(daemon, "second"))) == {"first", "second"}


def test_an_address_that_ran_as_two_functions_within_a_drain_gets_neither_name(tools, daemon,
                                                                               alpha):
    process = follow(tools, daemon, alpha, "wait=ready", "load=first", "generated=100",
                     "load=second", "generated=100", "wait=done")
    step(process, "done")
    assert generated(profile_with(daemon, None))[None] > 100


def test_samples_wait_for_what_is_still_in_the_dumps_buffer(tools, daemon, alpha):
    process = follow(tools, daemon, alpha, "wait=ready", "load=dead", "hold=live", "generated=100",
                     "wait=ran")
    step(process, "ran")
    assert set(generated(profile_with(daemon, None))) == {None}
    process.tell()
    assert set(generated(profile_with(daemon, "live"))) == {"live"}


def test_a_dump_of_another_user_is_not_believed(tools, daemon, alpha):
    process = follow(tools, daemon, alpha, "load=planted", "wait=ready", "generated=100",
                     "wait=done")
    os.chown(tools.directory / f"jit-{process.pid}.dump", BOB.uid, BOB.gid)
    step(process, "done")
    assert set(generated(profile_with(daemon, None))) == {None}


def test_map_is_found_by_the_inner_pid_in_the_inner_tmp(tools, daemon, alpha):
    process = follow(tools, daemon, "unshare", "-pf",
                     *as_alice(alpha, "wait=ready", "announce=inner", "generated=100", "wait=done"))
    step(process, "done")
    assert share("inner", *profile_with(daemon, "inner").processes) > 0.9


def test_reused_address_keeps_old_names_and_gets_the_new_one_once_that_is_sure(tools, daemon,
                                                                               alpha):
    process = follow(tools, daemon, *as_alice(
        alpha, "wait=ready", "announce=old", "generated=100", "wait=first", "generated=50",
        "announce=new", "generated=50", "wait=second", "generated=100", "wait=third"))
    counts = []
    for word, name in ("first", "old"), ("second", None), ("third", "new"):
        step(process, word)
        counts.append(leaves(*profile_with(daemon, name).processes))
    assert counts[0]["old"] == counts[1]["old"] == counts[2]["old"]
    assert counts[1]["new"] == 0
    assert counts[2][None] >= counts[1][None]


def owned_by(user, mode=0o644):
    def plant(path):
        with open(path, "w") as file:
            file.write(LINE)
        os.chown(path, user, user)
        os.chmod(path, mode)

    return plant


def link(path):
    owned_by(ALICE.uid)(f"{path}.target")
    os.symlink(f"{os.path.basename(path)}.target", path)


def stale(path):
    owned_by(ALICE.uid)(path)
    os.utime(path, (1, 1))


def huge(path):
    owned_by(ALICE.uid)(path)
    os.truncate(path, 1 << 40)


def noise(path):
    owned_by(ALICE.uid)(path)
    with open(path, "wb") as file:
        file.write(b"10000000\n10000000 6\nzz\n" + b"x" * 10**6 + b"\n\xff\n10000000 6 unfinished")


@pytest.mark.parametrize("plant, name", [
    (owned_by(ALICE.uid), "planted"), (owned_by(BOB.uid), None), (owned_by(0, 0o600), None),
    (os.mkfifo, None), (link, None), (stale, None), (huge, None), (noise, None),
], ids=["own", "foreign", "secret", "fifo", "link", "stale", "huge", "noise"])
def test_only_a_plain_fresh_file_of_the_user_is_believed(tools, daemon, alpha, plant, name):
    process = follow(tools, daemon,
                     *as_alice(alpha, "wait=ready", "generated=100", "spin=50", "wait=done"))
    plant(f"/proc/{process.pid}/root/tmp/perf-{process.pid}.map")
    step(process, "done")
    profile = profile_with(daemon, "alpha", samples=10)
    assert {stack["frames"][0].get("symbol") for stack in profile.all("stacks")
            if stack["frames"][0]["address"].startswith("0x1000000")} == {name}
    assert "cannot read" not in daemon.process.stderr
