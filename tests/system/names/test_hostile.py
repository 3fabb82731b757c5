# SPDX-License-Identifier: BSD-2-Clause
"""A bad file costs at most its own process its names."""

import os
import random
import shutil
import signal
import struct
from contextlib import suppress
from pathlib import Path

import pytest

from harness.names import (DAEMON_OPTIONS, LOAD_ADDRESS, PROGRAMS, build_work, called, file_offset,
                           follow, functions, leaves, profile_with, record, share, step)
from harness.paths import BUILD, CHECKOUT
from harness.recording import Recording
from harness.users import ALICE, BOB, User
from harness.waiting import wait_for
from harness.workloads import build_id, compile_c
from ..faults.rig import stopped

SECTION_SIZE = 64
SHT_SYMTAB = 2


def section_headers(image):
    start, count = struct.unpack_from("<Q12xH", image, 0x28)
    return range(start, start + count * SECTION_SIZE, SECTION_SIZE)


def damaged_copies(image, count):
    """Cut short, or with wild numbers in the headers or anywhere."""
    chance = random.Random(5)
    areas = [range(64, 800), range(section_headers(image).start, len(image) - 8),
             range(len(image) - 8)]
    for number in range(count):
        copy = bytearray(image)
        for _ in range(20):
            struct.pack_into("<I", copy, chance.choice(areas[number % 3]) & ~3,
                             chance.choice([0, 1, 2**31, 2**32 - 1, chance.getrandbits(12)]))
        yield bytes(copy[:chance.randrange(len(copy))] if number % 10 == 0 else copy)


@pytest.mark.parametrize("stripped", [False, True])
def test_damaged_files_cost_a_sound_one_nothing(tools, stripped):
    program = build_work(tools.directory / "busy")
    offsets = file_offset(program)
    tools.check("objcopy", *["--strip-all"] * stripped, program, "model")
    paths = [tools.write(f"damaged{number}", copy) for number, copy in
             enumerate(damaged_copies((tools.directory / "model").read_bytes(), 300))]
    identity, busy = build_id(program), offsets[functions(program)["busy"].start]
    recording = Recording()
    for pid, path in enumerate([*paths, program], 1):
        recording.map(LOAD_ADDRESS, 1 << 20, str(path), pid=pid, build_id=identity)
        for offset in (busy, *list(offsets.values())[::200]):
            recording.sample(ip=LOAD_ADDRESS + offset, pid=pid)

    for profile in tools.replay(recording), tools.export("--lines"):
        assert leaves(profile.process(pid=len(paths) + 1))["busy"] >= 1
        assert "unread_binaries" not in profile.totals.get("lost", {})


def open_files(pid):
    links = [Path(f"/proc/{pid}/maps").read_text()]
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            links.append(os.readlink(fd))
    return "\n".join(links)


def test_gigabyte_of_symbols_is_not_held_in_memory_or_open(tools, daemon, alpha, bravo):
    image = bytearray(bravo.read_bytes())
    [table] = [at for at in section_headers(image) if image[at + 4] == SHT_SYMTAB]
    struct.pack_into("<QQ", image, table + 24, 1 << 24, 24 * 45_000_000)
    giant = tools.write("giant", bytes(image))
    giant.chmod(0o755)
    os.truncate(giant, (1 << 24) + 24 * 45_000_000)

    process = follow(tools, daemon, giant, "wait=ready", "spin=50", f"child={alpha}", "wait=done")
    before = daemon.metrics()["brprof_resident_memory_bytes"]
    step(process, "done")
    assert share("alpha", *called(profile_with(daemon, "alpha"), "alpha")) > 0.9
    assert daemon.metrics()["brprof_resident_memory_bytes"] < before + 100 * 2**20
    assert str(giant) not in open_files(daemon.process.pid)


@pytest.mark.parametrize("rights, user, named", [
    ("chmod 755 app", ALICE, True),
    ("chmod 711 app", ALICE, False),
    (f"chgrp {BOB.gid} app && chmod 751 app", ALICE, False),
    (f"chgrp {BOB.gid} app && chmod 751 app", User(ALICE.uid, ALICE.gid, (BOB.gid,)), True),
    (f"chgrp {ALICE.gid} app && chmod 715 app", ALICE, False),
    (f"setfacl -m u:{ALICE.uid}:x app", ALICE, False),
], ids=["open", "execute only", "other group", "own group", "group shut out", "access list"])
def test_binary_is_read_only_if_its_user_could_read_it(tools, daemon, alpha, rights, user, named):
    shutil.copy(alpha, tools.directory / "app")
    tools.check("sh", "-c", rights)
    assert (tools.run("head", "-c1", "app", user=user).status == 0) == named
    process = follow(tools, daemon, "./app", "wait=ready", "spin=100", "wait=done", user=user)
    step(process, "done")
    name = "alpha" if named else None
    assert share(name, *profile_with(daemon, name).processes) > 0.9


@pytest.mark.parametrize("plant, named", [
    ("ln -s kept/debug app.debug", True),
    ("ln -s $PWD/kept/../kept/debug app.debug", True),
    ("ln -s kept/debug app.debug && chmod 700 kept", False),
    ("ln -s kept/debug app.debug && chmod 600 kept/debug", False),
    ("mkfifo app.debug", False),
    ("ln -s app.debug app.debug", False),
], ids=["link", "absolute link", "closed directory", "closed file", "fifo", "loop"])
def test_debug_file_is_read_only_if_the_user_could_read_it(tools, alpha, plant, named):
    tools.check("sh", "-ec", f"""umask 022; objcopy --only-keep-debug {alpha} app.debug
                                 objcopy --strip-all --add-gnu-debuglink=app.debug {alpha} app
                                 mkdir kept; mv app.debug kept/debug; {plant}""")
    profile = record(tools, "setpriv", f"--reuid={ALICE.uid}", "./app", "spin=100")
    [(name, _)] = leaves(*profile.processes).most_common(1)
    assert name == "alpha" if named else name.startswith("app@0x")
    assert "cannot read" not in profile.log


@pytest.mark.parametrize("plant", [
    "unshare -m sh -c 'mount --bind forged .debug && exec ./app spin=100 wait=done'",
    f"cp forged/* .debug && chown {BOB.uid} .debug/* && exec ./app spin=100 wait=done",
], ids=["in a mount namespace", "by another user"])
def test_forged_debug_file_does_not_name_a_binary_that_others_run(tools, daemon, alpha, plant):
    tools.check("sh", "-ec", f"""umask 022; objcopy --only-keep-debug {alpha} app.debug
                                 objcopy --strip-all --add-gnu-debuglink=app.debug {alpha} app
                                 mkdir forged .debug; rm app.debug
                                 objcopy --only-keep-debug --redefine-sym alpha=forged {alpha} \\
                                     forged/app.debug""")
    process = follow(tools, daemon, "sh", "-c", f"echo ready; read _; {plant}")
    step(process, "done")
    wait_for(lambda: leaves(*called(daemon.profile(), "app")).total() > 30, "its samples")
    [(name, _)] = leaves(*called(daemon.profile(), "app")).most_common(1)
    assert name.startswith("app@0x")


def test_debug_file_that_comes_with_a_binary_in_its_own_root_is_used(tools, daemon, alpha):
    tools.check("sh", "-ec", f"""mkdir jail; cd jail; objcopy --only-keep-debug {alpha} app.debug
                                 objcopy --strip-all --add-gnu-debuglink=app.debug {alpha} app""")
    process = follow(tools, daemon, alpha, "wait=ready", "chroot=jail", "exec=/app", "spin=100",
                     "wait=done")
    step(process, "done")
    assert share("alpha", *called(profile_with(daemon, "alpha"), "app")) > 0.9


def test_file_that_crashes_the_reader_costs_one_worker_and_only_its_own_names(tools, daemon, alpha,
                                                                              bravo):
    cursed = tools.write("cursed", bravo.read_bytes() + b"curse")
    cursed.chmod(0o755)
    crash = compile_c(PROGRAMS / "crash.c", tools.directory / "crash.so", "-shared", "-fPIC",
                      f"-DFATAL_SIZE={cursed.stat().st_size}")
    script = 'for word in first second; do read _; ./cursed spin=60; "$0" spin=60; echo $word; done'
    process = tools.start("sh", "-c", f"{script}; read _", alpha)
    daemon.start("--pid", process.pid, *DAEMON_OPTIONS, env={"LD_PRELOAD": str(crash)})

    for runs, word in enumerate(("first", "second"), 1):
        step(process, word)
        wait_for(lambda: sum("alpha" in leaves(run) for run in daemon.profile().processes) == runs,
                 "the other process's names")
    profile = daemon.profile()
    # A few samples land in the vDSO, which keeps its names.
    assert [{frame.get("symbol") for stack in run["stacks"] for frame in stack["frames"]
             if frame.get("file") == str(cursed)} for run in called(profile, "cursed")
            ] == [{None}, {None}]
    assert profile.totals["lost"]["unread_binaries"] == 1
    assert daemon.process.stderr.count("cursed: it crashed the reader") == 1


def test_reader_that_cannot_be_executed_costs_no_file_its_later_names(tools, daemon, alpha):
    no_exec = compile_c(PROGRAMS / "no_exec.c", tools.directory / "no_exec.so", "-shared", "-fPIC")
    obstacle = tools.write("obstacle", "")
    process = tools.start(alpha, "wait=ready", "spin=100", "wait=first", "spin=100", "wait=second")
    process.wait_for_output("ready")
    daemon.start("--pid", process.pid, *DAEMON_OPTIONS,
                 env={"LD_PRELOAD": str(no_exec), "NO_EXEC_WHILE": str(obstacle)})

    step(process, "first")
    wait_for(lambda: daemon.profile().totals.get("lost", {}).get("unread_binaries"), "the loss")
    obstacle.unlink()
    step(process, "second")
    profile_with(daemon, "alpha")
    assert "their reader did not start" in daemon.process.stderr
    assert "crashed the reader" not in daemon.process.stderr


def test_stalled_file_system_costs_only_its_own_processes(tools, daemon, alpha, bravo):
    """The file system is a stopped FUSE server, mounted where no other process can meet it."""
    for directory in "real", "slow":
        (tools.directory / directory).mkdir()
    shutil.copy(bravo, tools.directory / "real")
    server = tools.start("unshare", "-m", "bindfs", "-f", "real", "slow")
    wait_for(lambda: "/slow" in Path(f"/proc/{server.pid}/mounts").read_text(), "the mount")
    script = """echo ready; read _; exec 3<&0; "$0" spin=100 wait=stall <&3 &
                while [ ! -e go ]; do sleep 0.01; done
                for word in first second; do "$1" spin=100; echo $word; until [ -e $word ]; do
                sleep 0.01; done; done"""
    process = follow(tools, daemon, "nsenter", "-m", f"-w{tools.directory}", "-t", str(server.pid),
                     "sh", "-c", script, tools.directory / "slow/bravo", alpha)
    # A running daemon would read the file at its first sample, before the server is stopped.
    with stopped(daemon):
        step(process, "stall")
        server.signal(signal.SIGSTOP)
    try:
        tools.write("go", "")
        for runs, word in enumerate(("first", "second"), 1):
            process.wait_for_output(word)
            wait_for(lambda: sum("alpha" in leaves(run) for run in daemon.profile().processes)
                     == runs, "the other process's names")
            tools.write(word, "")
        assert daemon.profile().totals["lost"]["unread_binaries"] == 1
        assert daemon.process.stderr.count("stalled the reader") == 1
        assert "slow/bravo" not in open_files(daemon.process.pid)
    finally:
        server.signal(signal.SIGCONT)


def test_process_whose_mappings_cannot_be_read_for_a_while_holds_up_no_other(tools, daemon, alpha,
                                                                             bravo):
    """A FIFO that only the daemon sees stands in for the lock that a stalled process holds."""
    script = 'exec 3<&0; "$1" wait=later spin=99000 <&3 & echo $!; exec "$0" wait=ready spin=99000'
    process = tools.start("sh", "-c", script, alpha, bravo)
    for word in "ready", "later":
        process.wait_for_output(word)
    [stalled] = (int(word) for word in process.stdout.split() if word.isdigit())
    os.mkfifo(tools.directory / "fifo")
    daemon.adopt(tools.start("unshare", "-m", "sh", "-c",
                             f'mount --bind fifo /proc/{stalled}/maps && exec "$@"', "sh",
                             *daemon.command("--pid", process.pid, *DAEMON_OPTIONS)))
    process.tell("\n\n")
    wait_for(lambda: called(daemon.profile(), "bravo"), "samples of the stalled one")
    profile = profile_with(daemon, "alpha")
    assert set(leaves(*called(profile, "bravo"))) == {None}
    assert daemon.status()["limits_reached"]["stalled_scans"] >= 1

    tools.check("nsenter", "-m", "-t", daemon.process.pid, "umount", "-l", f"/proc/{stalled}/maps")
    tools.write("fifo", "")
    profile_with(daemon, "bravo")


def test_sealed_worker_can_do_nothing_but_compute(tools):
    program = compile_c(PROGRAMS / "sealed.c", tools.directory / "sealed", f"-I{CHECKOUT}",
                        BUILD / "libbrprof.a", "-lcap", "-lseccomp", "-lsystemd")
    tools.write("victim", "")
    tools.directory.chmod(0o777)
    assert tools.check(program, "victim").stdout.split() == ["write"]
