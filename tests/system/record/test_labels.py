# SPDX-License-Identifier: BSD-2-Clause
"""A sample stays under the name and the cgroup that its process had when it was taken."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness.recording import PID, Entry, running_app
from harness.users import ALICE
from harness.waiting import wait_for

STACKS = ("--source", "stacks", "-F", 999)
LOOP = [Entry(0x2100, 0x2000)]
CONTAINER = "0123456789abcdef" * 4
VERSION_1 = Path("/sys/fs/cgroup/systemd")


def labels_of(profile, function, label):
    """The function's own samples, by the value of a label."""
    sums = Counter()
    for process in profile.processes:
        sums[process.get(label)] += sum(stack["samples"] for stack in process["stacks"]
                                        if stack["frames"][0].get("symbol") == function)
    return +sums


def assert_kept_apart(profile, label, early, late):
    assert set(labels_of(profile, "early", label)) == {early}
    assert set(labels_of(profile, "late", label)) == {late}


def samples_by(profile, label):
    sums = Counter()
    for process in profile.processes:
        sums[process.get(label)] += process["totals"]["samples"]
    return sums


def made(directory):
    directory.mkdir(parents=True)
    return directory


def move_to(directory):
    return f"move={made(directory)}/cgroup.procs"


def step(process, times):
    """Let a process that waits go on, up to its next wait."""
    process.tell()
    process.wait_for_output("waiting", times + 1)


def test_recording_keeps_each_sample_under_its_name_and_unit(tools, relabel, cgroup):
    profile = tools.record(*STACKS, "--", relabel, "name=one", move_to(cgroup.path / "a.service"),
                           "early=60", "name=two", move_to(cgroup.path / "b.service"), "late=60")
    assert_kept_apart(profile, "comm", "one", "two")
    assert_kept_apart(profile, "unit", "a.service", "b.service")
    assert {process.get("exe") for process in profile.processes} == {str(relabel)}
    assert tools.export("--unit", "a").samples_in("early") == profile.samples_in("early")

    report = tools.brprof("report", "--verbose", "-i", tools.profile_path).stdout
    assert [line.split() for line in report.splitlines() if line.startswith("Processes")] == [
        ["Processes", "1"]]


@pytest.mark.parametrize("label, early, late", [
    ("comm", "one", "two"), ("unit", "a.service", "b.service")])
def test_past_of_the_history_and_the_metrics_does_not_change(tools, daemon, relabel, cgroup,
                                                             label, early, late):
    change = "name=two" if label == "comm" else move_to(cgroup.path / late)
    job = tools.start(relabel, "name=one", move_to(cgroup.path / "a.service"), "wait", "early=60",
                      "wait", "early=60", change, "late=60", "wait")
    job.wait_for_output("waiting")
    daemon.config.write_text(f"[metrics]\nbreakdown = {label}\n")
    options = ("--pid", job.pid, *STACKS)

    daemon.start(*options)
    step(job, 1)
    daemon.stop()
    past = daemon.start(*options).profile(**{label: early}).totals["samples"]
    step(job, 2)
    wait_for(lambda: daemon.profile().samples_in("late"), "the later samples")
    assert_kept_apart(daemon.profile(), label, early, late)

    def counted():
        metrics, profile = daemon.metrics(), daemon.profile()
        series = Counter(metrics.by(f"brprof_{label}_samples_total", label))
        return samples_by(profile, label) - Counter({early: past}) == +series

    wait_for(counted, "the same counts in the metrics")
    daemon.stop()
    stored = tools.export("-i", daemon.state / "history.db")
    assert_kept_apart(stored, label, early, late)
    assert len(stored.processes) == 2


@pytest.mark.slow
def test_daemon_answers_for_one_unit_or_container(tools, daemon, relabel, cgroup):
    """Each job has a name of its own. The containers lie as Docker, Podman and Kubernetes do."""
    docker, podman, pod = CONTAINER, CONTAINER[:12] + "f" * 52, "e" * 64
    places = {"web": "web.service", "helper": "web.service/helper", "webapp": "webapp.service",
              "docker": f"docker-{docker}.scope",
              "podman": f"machine.slice/libpod-{podman}.scope/container",
              "pod": f"kubepods/burstable/pod0a1b2c3d-0000-1111-2222-333344445555/{pod}"}
    expected = {("--unit", "web"): {"web", "helper"}, ("--unit", "webapp.service"): {"webapp"},
                ("--unit", "we"): set(), ("--unit", places["docker"]): {"docker"},
                ("--container", docker): {"docker"}, ("--container", podman[:13]): {"podman"},
                ("--container", docker[:12]): {"docker", "podman"}, ("--container", pod): {"pod"},
                ("--container", docker[1:]): set(), ("--unit", "web", "--container", pod): set()}

    def assert_filters_agree():
        samples = samples_by(daemon.profile(), "comm")
        for options, names in expected.items():
            found = tools.export("--socket", daemon.socket, *options)
            assert samples_by(found, "comm") == {name: samples[name] for name in names}, options

    daemon.start("--cgroup", cgroup.path, *STACKS)
    for name, place in places.items():
        tools.check(relabel, f"name={name}", move_to(cgroup.path / place), "early=20")
    tools.brprof("pause", "--socket", daemon.socket, "1h")
    wait_for(lambda: daemon.profile().totals["samples"] == daemon.status()["totals"]["samples"],
             "the last names")
    assert_filters_agree()

    daemon.stop()
    daemon.start("--cgroup", cgroup.path, *STACKS)
    assert_filters_agree()
    listed = daemon.call("ListProcesses", container=pod)["processes"]
    assert [(process["comm"], process["container"]) for process in listed] == [("pod", pod)]
    download = daemon.download("web.brprof", unit="web")
    assert set(samples_by(tools.export("-i", download), "comm")) == {"web", "helper"}


def test_import_follows_the_renames_of_a_recording(tools):
    recording = running_app()
    recording.sample(LOOP, times=2)
    for name, times in ("worker", 3), ("app", 5), ("last", 11):
        recording.rename(name)
        recording.sample(LOOP, times=times)
    profile = tools.replay(recording)
    assert samples_by(profile, "comm") == {"app": 7, "worker": 3, "last": 11}
    assert {(process["pid"], process["exec_generation"]) for process in profile.processes} == {
        (PID, profile.processes[0]["exec_generation"])}

    report = json.loads(tools.brprof("report", "--json", "-v", "branches", "-i",
                                     tools.profile_path).stdout)
    assert [row["count"] for row in report["views"]["branches"]["rows"]] == [21]


def test_code_in_no_file_is_one_row_of_a_report_under_all_names_of_its_process(tools):
    recording = running_app()
    recording.fork(7)
    for pid, times in (PID, 2), (7, 11):
        recording.sample([Entry(0x9000100, 0x9000000)], pid=pid, times=times)
    recording.rename("worker")
    recording.sample([Entry(0x9000100, 0x9000000)], times=3)
    assert len(tools.replay(recording).processes) == 3
    report = json.loads(tools.brprof("report", "--json", "-v", "branches", "-i",
                                     tools.profile_path).stdout)
    assert [row["count"] for row in report["views"]["branches"]["rows"]] == [11, 5]


def test_process_that_renames_itself_endlessly_has_256_names_and_all_its_samples(tools):
    recording = running_app()
    for number in range(1000):
        recording.rename(f"job {number}")
        recording.sample(LOOP)
    assert samples_by(tools.replay(recording), "comm") == {
        None: 1000 - 256, **{f"job {number}": 1 for number in range(256)}}


@pytest.mark.slow
def test_live_process_that_does_so_keeps_its_unit(tools, relabel, cgroup):
    profile = tools.record("--source", "stacks", "-F", 1999, "--", relabel,
                           move_to(cgroup.path / "a.service"), "renames=600")
    names = samples_by(profile, "comm")
    assert names[None] and len(names) <= 2 * 256 + 1  # the hour may turn
    assert {process["unit"] for process in profile.processes
            if process.get("comm") != "relabel"} == {"a.service"}


def test_thread_with_a_name_and_a_cgroup_of_its_own_does_not_split_its_process(
        tools, relabel, cgroup):
    threads = made(cgroup.path / "a.service" / "threads")
    (threads / "cgroup.type").write_text("threaded")
    profile = tools.record(*STACKS, "--", relabel, f"move={threads.parent}/cgroup.procs",
                           "early=40", "thread", "name=helper", f"move={threads}/cgroup.threads",
                           "late=40")
    process = profile.process(unit="a.service")
    assert (process["comm"], process["cgroup"].split("/")[-1]) == ("relabel", "a.service")
    assert_kept_apart(profile, "cgroup", process["cgroup"], process["cgroup"])


@pytest.mark.slow
def test_execs_make_no_process_with_another_programs_name(tools, relabel):
    """Half of the execs are called by a thread with a name of its own."""
    ping, pong = (shutil.copy(relabel, tools.directory / name) for name in ("ping", "pong"))
    profile = tools.record("--source", "stacks", "-F", 9999, "--", ping,
                           *[f"exec={pong}", "thread", "name=helper", f"exec={ping}"] * 200)
    first = min(process["exec_generation"] for process in profile.processes)
    assert len(profile.processes) > 200
    for process in profile.processes:
        expected = (ping, pong)[(process["exec_generation"] - first) % 2]
        assert process["comm"] == expected.name, process["exec_generation"]
        assert process.get("exe", str(expected)) == str(expected)


@pytest.mark.parametrize("private_first", [True, False])
@pytest.mark.parametrize("between", ["nothing", "a drain", "a restart"])
def test_one_private_sample_hides_a_process_under_all_of_its_names(tools, daemon, spin,
                                                                   private_first, between):
    job = tools.start(spin, "name=one", f"dumpable={int(not private_first)}", "wait", "main=30",
                      "wait", "name=two", f"dumpable={int(private_first)}", "main=30", "wait",
                      user=ALICE)
    job.wait_for_output("waiting")
    daemon.start("--pid", job.pid, *STACKS)
    step(job, 1)
    if between == "a restart":
        daemon.stop()
        daemon.start("--pid", job.pid, *STACKS)
    if between != "nothing":
        wait_for(lambda: daemon.profile().processes, "the first samples")
        assert bool(daemon.profile(ALICE).processes) != private_first
    step(job, 2)
    wait_for(lambda: daemon.profile(comm="two").samples_in("count"), "the later samples")
    for name in "one", "two":
        assert not daemon.profile(ALICE, comm=name).processes


def test_job_whose_cgroup_is_removed_at_its_end_keeps_its_unit(tools, relabel, cgroup):
    inner = cgroup.path / f"docker-{CONTAINER}.scope" / ("x" * 255)
    profile = tools.record(*STACKS, "--", "sh", "-ec", 'mkdir -p "$1"; "$0" "$2" early=60; '
                           'rmdir "$1" "${1%/*}"', relabel, inner, f"move={inner}/cgroup.procs")
    assert set(labels_of(profile, "early", "unit")) == {inner.parent.name}
    assert set(labels_of(profile, "early", "container")) == {CONTAINER}
    [path] = labels_of(profile, "early", "cgroup")
    assert path.startswith("/") and str(inner).endswith(path)


def test_namespace_of_the_job_does_not_hide_its_unit(tools, relabel, cgroup):
    profile = tools.record(*STACKS, "--", relabel, move_to(cgroup.path / "a.service"), "unshare",
                           "early=40")
    assert set(labels_of(profile, "early", "unit")) == {"a.service"}


@pytest.mark.slow
def test_paths_begin_at_the_profilers_namespace_unless_they_lie_outside_it(tools, relabel, cgroup):
    outside = tools.start(relabel, move_to(cgroup.path / "host.service"), "wait", "late=600000")
    outside.wait_for_output("waiting")
    outside.tell()
    inside = ("unshare", "--cgroup", "--mount", "sh", "-ec",
              'mount -t tmpfs none /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup; '
              'mkdir -p /sys/fs/cgroup/a.service; exec "$@"', "sh",
              tools.brprof_path, "record", "-o", tools.profile_path, *STACKS)

    assert cgroup.start("box.scope", *inside, "--", relabel,
                        "move=/sys/fs/cgroup/a.service/cgroup.procs", "early=40").wait().status == 0
    assert set(labels_of(tools.export(), "early", "cgroup")) == {"/a.service"}

    assert cgroup.start("box.scope", *inside, "--pid", outside.pid,
                        "--duration", "500ms").wait().status == 0
    assert set(labels_of(tools.export(), "late", "unit")) == {"host.service"}


def test_units_of_cgroup_version_1_are_kept_apart_too(tools, relabel):
    if "0::/\n" not in Path("/proc/self/cgroup").read_text() or not os.access(VERSION_1, os.W_OK):
        pytest.skip("systemd's hierarchy is not of cgroup version 1")
    first, second = (VERSION_1 / f"{tools.directory.name}-{name}.service" for name in "ab")
    try:
        profile = tools.record(*STACKS, "--", relabel, move_to(first), "early=40", move_to(second),
                               "late=40")
    finally:
        first.rmdir()
        second.rmdir()
    assert_kept_apart(profile, "unit", first.name, second.name)
