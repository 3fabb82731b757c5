# SPDX-License-Identifier: BSD-2-Clause
"""A file is read as soon as it is sampled, and then let go."""

import os
import shutil

import pytest

from harness.names import (DAEMON_OPTIONS, Probe, build_library, build_work, called, functions,
                           leaves, share, step)
from harness.waiting import wait_for
from harness.workloads import output_of

# With it, a daemon says when it has read a file.
DEBUG = {"BRPROF_DEBUG": "1"}


def start_job(tools, daemon, script, *arguments, options=DAEMON_OPTIONS):
    """The daemon drains only when it is asked, which is after the script's end."""
    job = tools.start("sh", "-ec", f"echo ready; read _; {script}; echo over; read _",
                      *arguments)
    job.wait_for_output("ready")
    daemon.start("--pid", job.pid, *options, env=DEBUG)
    return job


def finish_once_read(job, daemon, path, times=1):
    """On a busy machine, even a worker that starts at once can take longer than a brief job."""
    daemon.process.wait_for_output(f"read the symbol table of {path},", times)
    job.tell()


def names_of(daemon, comm):
    return wait_for(lambda: called(daemon.profile(), comm), f"samples of {comm}")


@pytest.mark.parametrize("source", ["stacks", "lookahead"])
def test_binary_that_is_removed_at_the_end_of_its_job_has_names(tools, daemon, alpha, source):
    shutil.copy(alpha, tools.directory / "app")
    job = start_job(tools, daemon, "./app spin=100 wait=spun; rm app",
                    options=(*DAEMON_OPTIONS, "--source", source))
    step(job, "spun")
    finish_once_read(job, daemon, tools.directory / "app")
    job.wait_for_output("over")
    assert share("alpha", *names_of(daemon, "app")) > 0.9


def test_binary_that_is_deleted_before_its_first_sample_has_names(tools, daemon, alpha):
    app = tools.directory / "app"
    shutil.copy(alpha, app)
    job = start_job(tools, daemon, "exec 3<app; rm app; /proc/self/fd/3 spin=100 wait=spun")
    step(job, "spun")
    finish_once_read(job, daemon, app)
    job.wait_for_output("over")
    assert leaves(*daemon.profile().processes)["alpha"] > 30


def test_each_binary_that_stood_at_one_path_keeps_its_own_names(tools, daemon, alpha, bravo):
    job = start_job(tools, daemon, 'for file in "$0" "$1"; do cp "$file" app; '
                    "./app spin=100 wait=spun; rm app; done", alpha, bravo)
    job.tell()
    for times in 1, 2:
        job.wait_for_output("spun", times)
        finish_once_read(job, daemon, tools.directory / "app", times)
    job.wait_for_output("over")
    first, second = sorted(names_of(daemon, "app"), key=lambda process: process["start_time"])
    assert share("alpha", first) > 0.9 and share("bravo", second) > 0.9


def test_library_that_is_loaded_late_and_then_removed_has_names(tools, daemon):
    program = build_work(tools.directory / "app", "-DDYNAMIC", function="alpha")
    library = build_library(tools.directory / "plugin.so")
    job = start_job(tools, daemon, f'"$0" spin=50 first={library} wait=spun; rm {library}', program)
    step(job, "spun")
    finish_once_read(job, daemon, library)
    job.wait_for_output("over")
    assert leaves(*names_of(daemon, "app"))["plugin"] > 30


def test_containers_of_one_image_have_names_after_they_have_ended(tools, daemon, alpha):
    for name in "image", "empty", "root":
        (tools.directory / name).mkdir()
    shutil.copy(alpha, tools.directory / "image/app")
    container = ("unshare -m sh -ec 'mount -t overlay -o lowerdir=image:empty none root; "
                 "exec chroot root /app spin=100 wait=spun'")
    job = start_job(tools, daemon, f"{container}; {container}")
    job.tell()
    for times in 1, 2:
        job.wait_for_output("spun", times)
        wait_for(lambda: "/app, of" in daemon.process.stderr, "the image's names")
        job.tell()
    job.wait_for_output("over")
    runs = names_of(daemon, "app")
    assert [share("alpha", run) > 0.9 for run in runs] == [True, True]


def test_record_names_a_binary_that_ends_and_is_removed_between_two_drains(tools, alpha):
    script = 'for n in 1 2 3 4; do cp "$0" app; ./app spin=200; rm app; done'
    profile = tools.record("--source", "stacks", "--", "sh", "-ec", script, alpha)
    assert share("alpha", *called(profile, "app")) > 0.9


@pytest.mark.parametrize("shared", [False, True], ids=["in its own namespace", "in the daemon's"])
def test_job_can_unmount_what_it_ran_from_at_once(tools, daemon, shared):
    """cc1 is so large that it is still being read when it has ended."""
    (tools.directory / "scratch").mkdir()
    tools.write("unit.c", "#include <stdio.h>\nint main(void) { return puts(\"\"); }\n")
    cc1 = output_of("gcc", "-print-prog-name=cc1").strip()
    include = f"-I/usr/include/{output_of('gcc', '-print-multiarch').strip()}"
    script = f"""echo ready; read _; for n in 1 2 3 4 5; do
                     mount -t tmpfs none scratch; cp {cc1} scratch
                     scratch/cc1 -quiet -O2 {include} -I$(gcc -print-file-name=include) unit.c
                     umount scratch; echo unmounted
                 done; echo over; read _"""
    job = tools.start("unshare", "-m", "sh", "-ec", script)
    job.wait_for_output("ready")
    enter = ("nsenter", "-m", f"-w{tools.directory}", "-t", job.pid) * shared
    daemon.adopt(tools.start(*enter, *daemon.command("--pid", job.pid, *DAEMON_OPTIONS)))
    step(job, "over")
    assert job.stdout.count("unmounted") == 5
    assert names_of(daemon, "cc1")


def test_import_takes_no_names_from_a_later_bolt_output_at_the_same_path(tools):
    """To brprof, it is the note that makes a file one of BOLT's."""
    program = build_work(tools.directory / "app", function="alpha")
    tools.write("note", "bolt")
    tools.check("objcopy", "--add-section", ".note.bolt_info=note", program)
    start = functions(program)["alpha"].start
    assert Probe(tools, program, [start]).names() == {start: "alpha"}

    recording = tools.directory / "perf.data"
    os.utime(program, (0, recording.stat().st_mtime + 1))
    assert set(leaves(*tools.replay(recording).processes)) == {None}
