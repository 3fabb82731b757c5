# SPDX-License-Identifier: BSD-2-Clause
"""However processes come, go and change their code, no sample gets another's name."""

import os
import re
import shutil
import signal

import pytest

from harness.names import (DAEMON_OPTIONS, PROGRAMS, build_library, build_work, called, follow,
                           functions, leaves, profile_with, record, share, step)
from harness.profile import symbols
from harness.users import ALICE
from harness.waiting import wait_for
from harness.workloads import compile_c


def assert_each_is_itself(profile):
    for own, other in ("alpha", "bravo"), ("bravo", "alpha"):
        assert share(own, *called(profile, own)) > 0.9
        assert other not in leaves(*called(profile, own))


def test_the_two_programs_run_at_the_same_addresses(alpha, bravo):
    assert functions(alpha)["alpha"] == functions(bravo)["bravo"]


def test_2000_processes_of_20_ms_get_the_right_function(tools, alpha, bravo):
    script = 'for app in "$@"; do "$app" fork=100 exec="$app" spin=20; echo batch; done'
    recorder = tools.start(tools.brprof_path, "record", "-F", "199", "--source", "stacks", "-o",
                           tools.profile_path, "--", "sh", "-c", script, "-", *[alpha, bravo] * 10)
    for batches in range(1, 21):
        recorder.wait_for_output("batch", batches)
    assert recorder.wait().status == 0

    profile = tools.export()
    assert len(profile.pids()) > 1900
    assert_each_is_itself(profile)
    right = sum(leaves(*called(profile, name))[name] for name in ("alpha", "bravo"))
    total = leaves(*profile.processes).total()
    print(f"{right} of {total} samples in user code, of {profile.totals['samples']} in all")
    assert right >= 0.95 * total


def test_forks_that_never_exec_have_their_parents_names(tools, alpha):
    profile = record(tools, alpha, "fork=20", "fork=1", "spin=20")
    assert len(profile.pids()) >= 20
    assert share("alpha", *profile.processes) > 0.9


def test_exec_at_the_same_addresses_within_one_drain(tools, daemon, alpha, bravo):
    process = follow(tools, daemon, alpha, "wait=ready", "spin=100", f"exec={bravo}", "spin=100",
                     f"exec={alpha}", "spin=100", "wait=done")
    step(process, "done")
    assert_each_is_itself(profile_with(daemon, "bravo"))


def test_reused_pid_at_the_same_addresses_within_one_drain(tools, daemon, alpha, bravo):
    process = follow(tools, daemon, alpha, "wait=ready", f"child={alpha}", f"child={bravo}",
                     f"child={alpha}", "wait=done")
    step(process, "done")
    profile = profile_with(daemon, "bravo")
    assert len(profile.pids() - {process.pid}) == 1
    assert_each_is_itself(profile)


def test_main_thread_that_has_exited_does_not_take_the_names_along(tools, daemon, alpha):
    program = shutil.copy(alpha, tools.directory)
    process = tools.start(program, "thread", "wait=ready", "spin=100", "wait=done")
    wait_for(lambda: ") Z " in open(f"/proc/{process.pid}/stat").read(), "the main thread's end")
    (tools.directory / "alpha").unlink()
    daemon.start("--pid", process.pid, *DAEMON_OPTIONS)
    process.tell()
    assert share("alpha", *profile_with(daemon, "alpha").processes) > 0.9


def test_eight_copies_of_a_pie_merge_to_their_sum(tools):
    program = build_work(tools.directory / "pie", "-fPIE", "-pie")
    profile = record(tools, program, "fork=8", f"exec={program}", "spin=50")
    places = [stack["frames"][0] for stack in profile.all("stacks")]
    bases = {int(place["address"], 16) - int(place["offset"], 16) for place in places
             if place.get("symbol") == "pie"}
    assert len(bases) == 8

    report = tools.brprof("report", "-i", tools.profile_path, "--view", "functions").stdout
    [row] = [line.split() for line in report.splitlines() if line.split()[-2:] == ["pie", "pie"]]
    assert int(row[2].replace(",", "")) == leaves(*profile.processes)["pie"] > 200


def test_library_at_the_address_of_a_closed_one_has_its_own_names(tools, daemon):
    program = build_work(tools.directory / "host", "-DDYNAMIC")
    first, second = (build_library(tools.directory / name) for name in ("early.so", "later.so"))
    process = follow(tools, daemon, program, "wait=ready", f"first={first}", f"second={second}",
                     "wait=done")
    step(process, "done")
    assert len({word for word in process.stdout.split() if word.startswith("0x")}) == 1

    profile = profile_with(daemon, "later")
    assert leaves(*profile.processes)["early"] >= 50
    for stack in profile.all("stacks"):
        names = set(symbols(stack["frames"]))
        assert not {"early", "step_second_library"} <= names
        assert not {"later", "step_first_library"} <= names


@pytest.fixture(scope="module")
def huge_host(module_tools):
    library = build_library(module_tools.directory / "text.so", "-Wl,-z,max-page-size=0x200000")
    return compile_c(PROGRAMS / "work.c", module_tools.directory / "host", str(library))


@pytest.mark.parametrize("how, name", [("mremap", "text"), ("mmap", "text"), ("altered", None)])
def test_text_copied_onto_huge_pages_has_its_name_if_it_is_the_same(tools, daemon, huge_host, how,
                                                                    name):
    process = follow(tools, daemon, huge_host, "wait=ready", f"huge={how}", "spin=100", "wait=done")
    step(process, "done")
    assert share(name, *profile_with(daemon, name).processes) > 0.9


def test_text_that_was_copied_before_the_daemon_began_is_named(tools, daemon):
    """The copy follows a part of the file that is still mapped."""
    program = build_work(tools.directory / "early", "-static")
    process = follow(tools, daemon, program, "copy", "wait=ready", "spin=100", "wait=done")
    assert re.search(r" r-xp 0+ 00:00 0 +\n", open(f"/proc/{process.pid}/maps").read())
    step(process, "done")
    assert share("early", *profile_with(daemon, "early").processes) > 0.9


def test_copy_that_is_replaced_by_other_code_loses_its_names(tools, daemon, huge_host):
    process = follow(tools, daemon, huge_host, "wait=ready", "huge=mmap", "spin=100", "wait=same",
                     "huge=altered", "spin=100", "wait=other")
    step(process, "same")
    profile_with(daemon, "text")
    step(process, "other")
    profile_with(daemon, None, samples=50)


@pytest.mark.parametrize("change", ["rm alpha", "cp bravo new && mv new alpha",
                                    "mv alpha moved && cp bravo alpha"])
def test_binary_that_changes_while_it_runs_keeps_its_names(tools, daemon, alpha, bravo, change):
    shutil.copy(bravo, tools.directory)
    process = follow(tools, daemon, shutil.copy(alpha, tools.directory), "wait=ready", "spin=100",
                     "wait=done")
    tools.check("sh", "-c", change)
    step(process, "done")
    assert share("alpha", *profile_with(daemon, "alpha").processes) > 0.9


def test_file_that_is_written_over_lends_no_names_either_way(tools, daemon, alpha, bravo):
    """The inode stays the same. The last run's contents are gone by its drain."""
    script = """echo ready; read _; cp "$0" app; ./app spin=100; echo first; read _
                cp "$1" app; ./app spin=100; echo second; read _
                sleep 0.05; ./app spin=100; sleep 0.05; cp "$0" app; echo third; read _"""
    process = follow(tools, daemon, "sh", "-c", script, alpha, bravo)
    for word, name in ("first", "alpha"), ("second", "bravo"):
        step(process, word)
        profile_with(daemon, name)
    step(process, "third")
    wait_for(lambda: len(called(daemon.profile(), "app")) == 3, "the third run")

    runs = sorted(called(daemon.profile(), "app"), key=lambda run: run["start_time"])
    assert [set(leaves(run)) & {"alpha", "bravo"} for run in runs] == [
        {"alpha"}, {"bravo"}, {"bravo"}]


@pytest.mark.parametrize("enter", [
    'exec "$0" chroot=jail exec=$PWD/app "$@"',
    'exec unshare -mpf sh -c \'mount --bind jail$PWD/app app && exec $PWD/app "$@"\' - "$@"',
], ids=["chroot", "namespaces"])
def test_path_means_what_it_does_to_the_process(tools, daemon, alpha, bravo, enter):
    """Outside, the same path leads to another program. Inside, it is run again briefly."""
    inside = tools.directory / "jail" / tools.directory.relative_to("/")
    inside.mkdir(parents=True)
    shutil.copy(alpha, inside / "app")
    shutil.copy(bravo, tools.directory / "app")
    process = follow(tools, daemon, "sh", "-c", f"echo ready; read _; {enter}", bravo,
                     f"child={tools.directory}/app", "wait=done")
    step(process, "done")
    assert share("alpha", *called(profile_with(daemon, "alpha"), "app")) > 0.9


@pytest.mark.parametrize("proc", [["--mount-proc"], []], ids=["own proc", "outer proc"])
def test_profiler_in_namespaces_of_its_own(tools, alpha, bravo, proc):
    tools.check("unshare", "-mpf", *proc, tools.brprof_path, "record", "--source", "stacks", "-o",
                tools.profile_path, "--", alpha, "spin=100", f"child={bravo}")
    profile = tools.export()
    assert max(profile.pids()) < 100
    assert_each_is_itself(profile)


def test_daemon_in_a_pid_namespace_has_its_own_pids_names_and_whole_stacks(tools, daemon, alpha):
    script = '"$0" spin=60000 & exec "$@"'
    outer = tools.start("unshare", "-mpf", "--mount-proc", "sh", "-c", script, alpha,
                        *daemon.command("--pid", 2, *DAEMON_OPTIONS))
    daemon.adopt(outer)
    wait_for(lambda: any(symbols(stack["frames"])[-1] == "_start" and not stack.get("truncated")
                         for stack in daemon.profile().all("stacks")), "a whole stack")
    profile = profile_with(daemon, "alpha")
    assert profile.pids() == {2}
    assert share("alpha", *profile.processes) > 0.9

    os.kill(int(open(f"/proc/{outer.pid}/task/{outer.pid}/children").read()), signal.SIGTERM)
    assert outer.wait().status == 0


def test_daemon_that_cannot_see_a_path_reads_the_file_through_the_process(tools, daemon, alpha):
    (tools.directory / "hidden").mkdir()
    process = tools.start(shutil.copy(alpha, tools.directory / "hidden"), "wait=ready", "spin=100",
                          "wait=done")
    process.wait_for_output("ready")
    daemon.adopt(tools.start("unshare", "-m", "sh", "-c", 'mount -t tmpfs x hidden && exec "$@"',
                             "-", *daemon.command("--pid", process.pid, *DAEMON_OPTIONS)))
    step(process, "done")
    assert share("alpha", *profile_with(daemon, "alpha").processes) > 0.9


def test_daemon_resynchronizes_after_lost_records(tools, daemon, alpha, bravo):
    """Both execs are lost, and only the second program is there to be found."""
    first = build_work(tools.directory / "first", "-fPIE", "-pie")
    process = follow(tools, daemon, first, "wait=ready", "flood=20000", f"exec={bravo}", "spin=100",
                     f"exec={alpha}", "wait=lost", "spin=100", "wait=done")
    daemon.process.signal(signal.SIGSTOP)
    try:
        step(process, "lost")
    finally:
        daemon.process.signal(signal.SIGCONT)
    assert set(leaves(*called(profile_with(daemon, None), "bravo"))) == {None}

    step(process, "done")
    profile = profile_with(daemon, "alpha")
    assert share("alpha", *called(profile, "alpha")) > 0.9
    wait_for(lambda: daemon.status()["totals"].get("lost", {}).get("side_band_records"),
             "the loss to be counted")


def test_process_table_empties_though_no_exit_was_heard_of(tools, daemon, alpha):
    def tracked():
        daemon.profile()
        return daemon.metrics()["brprof_tracked_processes"]

    script = 'echo ready; read _; "$0" fork=300 spin=1; "$0" flood=20000; echo done; read _'
    process = follow(tools, daemon, "sh", "-c", script, alpha)
    daemon.process.signal(signal.SIGSTOP)
    try:
        step(process, "done")
    finally:
        daemon.process.signal(signal.SIGCONT)
    wait_for(lambda: len(daemon.profile().pids()) > 100, "the children's samples")
    wait_for(lambda: tracked() == 1, "the shell alone to be tracked")


def test_process_carries_its_user(tools, alpha):
    profile = record(tools, "setpriv", f"--reuid={ALICE.uid}", alpha, "spin=50")
    assert [run["uid"] for run in called(profile, "alpha")] == [ALICE.uid]
