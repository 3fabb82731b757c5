# SPDX-License-Identifier: BSD-2-Clause
"""brprof record, on processes that the tests start."""

import os
import signal
import stat

import pytest

from harness.paths import PROGRAMS
from harness.profile import symbols
from harness.users import ALICE
from harness.waiting import wait_for
from harness.workloads import build_id, compile_c, file_offsets

STACKS = ("--source", "stacks")


def start_recording(tools, *arguments):
    recorder = tools.start(tools.brprof_path, "record", *STACKS, *arguments)
    recorder.wait_for_output("sampling with")
    return recorder


@pytest.fixture(scope="module")
def family(module_tools, spin):
    """Of a command with a thread and a child, taken while another process ran beside it."""
    bystander = module_tools.start(spin, "name=bystander", "main")
    profile = module_tools.record(*STACKS, "--", spin, "main=200", "thread=100", "child=100",
                                  "kernel=100")
    bystander.kill()
    return profile


@pytest.mark.slow
def test_threads_and_children_are_followed(family):
    parent, child = family.processes
    assert {"in_main", "in_thread"} <= {name for stack in parent["stacks"]
                                        for name in symbols(stack["frames"])}
    assert "in_child" in symbols(child["stacks"][0]["frames"])


def test_nothing_but_the_command_is_sampled(family, spin):
    assert [(process["comm"], process["exe"]) for process in family.processes] == [
        ("spin", str(spin))] * 2


def test_profile_names_its_source_and_the_default_of_999_hz(family):
    assert family.json["source"] == "stacks"
    assert [window["frequency"] for window in family.json["windows"]] == [999]
    assert (family.totals["entries"], family.totals["branches"]) == (0, 0)


def test_frames_run_outward_and_have_the_offsets_that_binutils_gives(family, spin):
    frames = next(stack["frames"] for stack in family.processes[0]["stacks"]
                  if stack["frames"][0]["context"] == "user")
    assert symbols(frames)[:2] == ["count", "repeat"]
    for place in frames[:2]:
        assert (place["file"], place["build_id"]) == (str(spin), build_id(spin))
        assert int(place["offset"], 16) in file_offsets(spin, place["symbol"])


def test_kernel_frames_are_named_as_kallsyms_names_them(family):
    with open("/proc/kallsyms") as table:
        known = {line.split()[2] for line in table}
    # The recorder's own BPF programs have left the table by now.
    names = {place.get("symbol") for stack in family.all("stacks") for place in stack["frames"]
             if place["context"] == "kernel" and "[bpf]" not in place.get("file", "")} - {None}
    assert names and names <= known


def test_children_shorter_than_a_period_are_sampled(tools, spin):
    profile = tools.record(*STACKS, "-F", 49, "--", spin, *["child=10"] * 60)
    assert profile.samples_in("in_child") > 0


def test_each_program_that_a_process_runs_is_named_from_its_own_file(tools, spin):
    fixed = compile_c(PROGRAMS / "spin.c", tools.directory / "fixed", "-no-pie")
    profile = tools.record(*STACKS, "--", "sh", "-c", f"{spin} main=50; exec {fixed} thread=50")
    found = {(process["comm"], process["exe"], stack["frames"][0]["file"])
             for process in profile.processes for stack in process["stacks"]
             if symbols(stack["frames"])[0] == "count"}
    assert found == {(program.name, str(program), str(program)) for program in (spin, fixed)}


def test_auto_says_which_source_it_took_and_why_no_better_one(tools):
    profile = tools.record("--", "true")
    source = profile.json["source"]
    assert f"sampling with the source {source}" in profile.log
    assert source == "hardware" or "not hardware: " in profile.log


def test_pid_follows_a_running_process_and_its_later_children_to_its_end(tools, spin):
    """The first step is long enough for its table to be made."""
    target = tools.start(spin, "wait", "main=700", "child=100")
    target.wait_for_output("waiting")
    recorder = start_recording(tools, "--pid", target.pid)
    target.tell()
    assert recorder.wait().status == 0
    profile = tools.export()
    assert len(profile.pids()) == 2 and target.pid in profile.pids()
    assert profile.samples_in("in_main") and profile.samples_in("in_child")


def test_duration_ends_the_recording_and_leaves_the_process_running(tools, spin):
    target = tools.start(spin, "wait", "child")
    target.tell()
    target.wait_for_output("waiting")
    profile = tools.record(*STACKS, "-p", target.pid, "-d", "0.5")
    assert profile.samples_in("count") > 0
    assert target.running


@pytest.mark.slow
def test_cgroup_takes_its_members_and_nobody_else(tools, spin, cgroup):
    tools.start(spin, "main")
    recorder = start_recording(tools, "--cgroup", cgroup.path)
    member = cgroup.start("inner/deeper", spin, "thread=200", "wait")
    member.wait_for_output("waiting")
    assert recorder.stop(signal.SIGINT).status == 0
    profile = tools.export()
    assert profile.pids() == {member.pid}
    assert profile.processes[0]["cgroup"].endswith("/inner/deeper")
    assert profile.samples_in("count") > 0


@pytest.mark.parametrize("ending, status", [("exit 7", 7), ("kill -KILL $$", 128 + 9)])
def test_failing_commands_status_is_passed_on_and_the_profile_written(tools, spin, ending, status):
    result = tools.try_brprof("record", *STACKS, "--", "sh", "-c", f"{spin} main=50; {ending}")
    assert result.status == status
    assert tools.export().samples_in("count") > 0


def test_command_keeps_its_streams_arguments_and_signals(tools):
    probe = ("sh", "-c", 'cat; echo "$@"; ls /proc/$$/fd; grep -E "Sig(Blk|Ign)" /proc/self/status',
             "sh", "-o", "--help")
    recorded = tools.brprof("record", *STACKS, "--", *probe, stdin=b"typed\n")
    assert recorded.stdout == tools.check(*probe, stdin=b"typed\n").stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_signal_reaches_the_command_and_the_profile_is_written(tools, spin, number):
    recorder = start_recording(tools, "--", spin, "main=50", "wait", "main")
    recorder.wait_for_output("waiting")
    recorder.tell()
    assert recorder.stop(number).status == 128 + number
    assert tools.export().samples_in("in_main") > 0


def test_second_signal_ends_the_recording_of_a_command_that_ignores_them(tools):
    recorder = start_recording(
        tools, "--", "sh", "-c", "trap 'echo caught' TERM; echo ready; read _; read _")
    recorder.wait_for_output("ready")
    recorder.signal(signal.SIGTERM)
    recorder.wait_for_output("caught")
    recorder.signal(signal.SIGTERM)
    wait_for(lambda: not recorder.running, "the end of the recording")
    assert tools.export().json["source"] == "stacks"


def test_profile_is_one_private_file_that_belongs_to_the_user_who_ran_sudo(tools):
    tools.brprof("record", *STACKS, "--", "true",
                 env={"SUDO_UID": str(ALICE.uid), "SUDO_GID": str(ALICE.gid)})
    assert tools.export(user=ALICE).json["source"] == "stacks"
    assert list(tools.directory.glob("profile*")) == [tools.profile_path]
    status = tools.profile_path.stat()
    assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (
        0o600, ALICE.uid, ALICE.gid)


def test_command_that_cannot_run_is_named_and_leaves_no_file(tools):
    result = tools.try_brprof("record", *STACKS, "--", "no-such-command")
    assert result.status == 1
    assert "cannot run no-such-command" in result.stderr.splitlines()[-1]
    assert not list(tools.directory.glob("profile*"))


def test_command_is_not_run_if_its_profile_could_not_be_written(tools):
    result = tools.try_brprof("record", *STACKS, "-o", "missing/profile", "--", "touch", "ran")
    assert "missing/profile" in result.complaint()
    assert not (tools.directory / "ran").exists()


def test_target_that_does_not_exist_is_named(tools):
    assert "2147483647" in tools.try_brprof("record", "-p", 2**31 - 1).complaint()
    missing = f"/brprof-test-missing-{os.getpid()}"
    assert missing in tools.try_brprof("record", "--cgroup", missing).complaint()
