# SPDX-License-Identifier: BSD-2-Clause
"""Code keeps its names among very many mappings, and where libraries take turns at one address."""

import os
import platform
import re
import signal
from collections import Counter
from pathlib import Path

import pytest

from harness.names import DAEMON_OPTIONS, PROGRAMS, functions
from harness.profile import address, symbols
from harness.recording import PID, Context, Entry, running_app
from harness.waiting import wait_for
from harness.workloads import compile_c, file_offsets

NAMES = ("red", "tan", "sky")
ROUTES = {"red": "by_first", "tan": "by_others", "sky": "by_others"}
COPIES = 20000
X86 = platform.machine() == "x86_64"
SOURCE = ("-F", "1999", "--source", "lookahead" if X86 else "stacks")


@pytest.fixture(scope="module")
def host(programs):
    return compile_c(PROGRAMS / "plugin_host.c", programs / "plugin_host")


@pytest.fixture(scope="module")
def plugins(programs):
    """Each needs its own unwind table, as their frames differ in size."""
    paths = [compile_c(PROGRAMS / "plugin.c", programs / f"{name}.so", "-shared", "-fPIC",
                       f"-DNAME={name}", f"-DFRAME={frame}", *["-fomit-frame-pointer"] * X86)
             for name, frame in zip(NAMES, (16, 48, 80))]
    assert len({functions(path)[f"{path.stem}_inner"] for path in paths}) == 1
    return paths


def library_of(place):
    return Path(place.get("file", "unknown")).stem


def turns_of(output):
    """The address of the libraries' entry, and the CPU time that the program measured in each."""
    rows = re.findall(r"^(0x\w+) (\d+)$", output, re.M)
    [entry] = {int(entry, 16) for entry, _ in rows}
    spent = Counter()
    for index, (_, microseconds) in enumerate(rows):
        spent[NAMES[index % len(NAMES)]] += int(microseconds)
    return entry, spent


def stacks_in_page(profile, entry):
    return [stack for stack in profile.all("stacks")
            if address(stack["frames"][0]) >> 12 == entry >> 12]


def whole_stacks(stacks):
    return {library_of(stack["frames"][0]) for stack in stacks if not stack.get("truncated")}


def assert_no_wrong_stack(stacks):
    """The host's own frame says which library ran."""
    for stack in stacks:
        name, frames = library_of(stack["frames"][0]), symbols(stack["frames"])
        if name in NAMES and frames[0] == f"{name}_inner" and not stack.get("truncated"):
            assert frames[1:4] == [f"{name}_middle", f"{name}_outer", ROUTES[name]]


def assert_shares_match(counts, spent):
    assert set(counts) == set(NAMES)
    for name in NAMES:
        assert counts[name] / counts.total() == pytest.approx(spent[name] / spent.total(), abs=0.07)


def assert_turns_are_told_apart(profile, output):
    entry, spent = turns_of(output)
    stacks = stacks_in_page(profile, entry)
    samples, branches, edges = Counter(), Counter(), Counter()
    for stack in stacks:
        samples[library_of(stack["frames"][0])] += stack["samples"]
        branches[library_of(stack["frames"][0])] += stack.get("branches", 0)
    assert_no_wrong_stack(stacks)
    assert_shares_match(samples, spent)
    if not X86:
        return

    for edge in profile.all("edges"):
        if address(edge["from"]) >> 12 == entry >> 12:
            name = library_of(edge["from"])
            edges[name] += edge["count"]
            callers = [place for row in edge["by_caller"] for place in row["callers"]]
            assert {library_of(place) for place in callers if address(place) >> 12 == entry >> 12
                    } <= {name}
    assert set(edges) == set(NAMES)
    for name in NAMES:
        assert edges[name] == pytest.approx(branches[name], rel=0.05)


def test_record_tells_apart_libraries_that_take_turns_at_one_address(tools, host, plugins):
    result = tools.brprof("record", *SOURCE, "-o", tools.profile_path, "--", host, "turns", 1000,
                          *plugins, stdin=b"\n")
    assert_turns_are_told_apart(tools.export(), result.stdout)


def run_again(process):
    runs = process.stdout.count("done")
    process.tell()
    process.wait_for_output("done", runs + 1)


def follow_turns(tools, daemon, host, plugins):
    """Returns once the daemon has all the unwind tables."""
    process = tools.start(host, "turns", 500, *plugins)
    process.wait_for_output("ready")
    daemon.start("--pid", process.pid, *SOURCE, "--drain-interval", "10m")

    def has_whole_stacks():
        run_again(process)
        stacks = stacks_in_page(daemon.profile(), turns_of(process.stdout)[0])
        return whole_stacks(stacks) >= set(NAMES)

    wait_for(has_whole_stacks, "a whole stack in each library")
    return process


def test_daemon_tells_them_apart_and_unwinds_each_by_its_own_table(tools, daemon, host, plugins):
    process = follow_turns(tools, daemon, host, plugins)
    run_again(process)
    assert_turns_are_told_apart(daemon.profile(), process.stdout)


def test_turns_whose_reports_were_lost_get_no_wrong_name(tools, daemon, host, plugins):
    """Another process fills the rings while the daemon is stopped."""
    process = follow_turns(tools, daemon, host, plugins)
    daemon.process.signal(signal.SIGSTOP)
    try:
        for cpu in os.sched_getaffinity(0):
            tools.check("taskset", "-c", cpu, host, "copies", 6000, plugins[0],
                        inner_of(plugins[0]), stdin=b"\n")
        run_again(process)
    finally:
        daemon.process.signal(signal.SIGCONT)

    entry, _ = turns_of(process.stdout)
    wait_for(lambda: any("file" not in stack["frames"][0]
                         for stack in stacks_in_page(daemon.profile(), entry)), "the lost turns")
    assert_no_wrong_stack(stacks_in_page(daemon.profile(), entry))


def inner_of(plugin):
    return file_offsets(plugin, f"{plugin.stem}_inner").start


def named_copies(profile):
    """The addresses of the mappings in which samples were named."""
    places = [stack["frames"][0] for stack in profile.all("stacks")]
    return {address(place) - int(place["offset"], 16) for place in places
            if place.get("symbol") == "red_inner"}


def copies_in_maps(process, plugin):
    lines = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
    starts = [int(line.split("-")[0], 16) for line in lines if line.endswith(plugin.name)]
    assert len(starts) == COPIES
    return starts


def has_names_throughout(profile, starts):
    named = named_copies(profile)
    assert named <= set(starts)
    return all(named & set(starts[first:first + 2000]) for first in range(0, COPIES, 2000))


def test_daemon_names_20000_mappings_that_are_made_while_it_runs(tools, daemon, host, plugins):
    process = tools.start(host, "copies", COPIES, plugins[0], inner_of(plugins[0]))
    process.wait_for_output("ready")
    daemon.start("--pid", process.pid, *DAEMON_OPTIONS)

    def has_names():
        run_again(process)
        return has_names_throughout(daemon.profile(), copies_in_maps(process, plugins[0]))

    wait_for(has_names, "names in each tenth of the mappings")
    assert not daemon.status()["limits_reached"].get("mappings")


def test_record_names_20000_mappings_that_were_there_before(tools, host, plugins):
    process = tools.start(host, "copies", COPIES, plugins[0], inner_of(plugins[0]))
    run_again(process)
    starts = copies_in_maps(process, plugins[0])
    recorder = tools.start(tools.brprof_path, "record", *SOURCE, "-o", tools.profile_path, "--pid",
                           process.pid)
    recorder.wait_for_output("sampling with")
    for _ in range(5):
        run_again(process)
    assert recorder.stop(signal.SIGINT).status == 0

    profile = tools.export()
    assert has_names_throughout(profile, starts)
    assert all("file" in stack["frames"][0] for stack in profile.all("stacks")
               if starts[0] <= address(stack["frames"][0]) <= starts[-1])


def test_import_follows_many_mappings_turns_and_forks_in_little_memory(tools):
    """A copy of all earlier mappings for each child would take over a gigabyte."""
    recording, expected = running_app(), Counter()

    def sample(start, path, pid=PID):
        recording.sample([Entry(start + 8, start)], [Context.USER, start], pid=pid)
        expected[path] += 1

    for turn in range(8000):
        path, size = f"/nowhere/turn{turn % 3}", 0x1000 * (1 + turn % 2)
        recording.map(0x200000, size, path)
        recording.fork(PID + 1 + turn)
        if turn % 7 == 0:
            sample(0x200000, path)
            sample(0x200000, path, PID + 1 + turn)
    for copy in range(COPIES):
        recording.map(0x300000 + copy * 0x1000, 0x1000, f"/nowhere/copy{copy % 5}")
    for copy in range(0, COPIES, 13):
        sample(0x300000 + copy * 0x1000, f"/nowhere/copy{copy % 5}")

    path = tools.write("perf.data", recording)
    peak = tools.peak_memory("import", "-o", tools.profile_path, path)
    profile, samples, edges = tools.export(), Counter(), Counter()
    for stack in profile.all("stacks"):
        samples[stack["frames"][0].get("file")] += stack["samples"]
    for edge in profile.all("edges"):
        edges[edge["from"].get("file")] += edge["count"]
    assert samples == edges == expected
    assert peak < 200 << 20
