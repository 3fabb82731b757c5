# SPDX-License-Identifier: BSD-2-Clause
"""Go programs without symbols or DWARF, against Go's own profiler and tools."""

import re
from collections import Counter

import pytest

from harness.conda import conda_go, has_conda
from harness.go import DEBIAN_GO, STRIPPED, build_go, run_go
from harness.paths import PROGRAMS
from harness.profile import symbols
from harness.unwind import stacks_of, user_frames
from harness.waiting import wait_for
from ..pprof.go_pprof import Pprof

SOURCES = PROGRAMS / "runtimes"
NEEDS_NEWER = pytest.mark.skipif(not has_conda(), reason="micromamba is not installed")


@pytest.fixture(scope="module", params=["debian", pytest.param("newer", marks=NEEDS_NEWER)])
def go(request):
    return DEBIAN_GO if request.param == "debian" else conda_go()


@pytest.fixture(scope="module")
def run(module_tools, go):
    """One run of calls.go, with what Go's profiler saw in own.pb and brprof in ours.pb."""
    tools = module_tools
    program = build_go(tools, SOURCES / "calls.go", tools.directory / "calls", STRIPPED, go=go)
    tools.record("--source", "stacks", "--", program, "own.pb", 400)
    tools.brprof("export", "-f", "pprof", "-i", tools.profile_path, "-o", "ours.pb")
    return tools


def callers_of(pprof, function):
    """Samples by the calls that led to a function, each with its line."""
    found = Counter()
    for sample in pprof.samples:
        frames = [frame for number in sample.locations for frame in
                  zip(pprof.locations[number].functions, pprof.locations[number].lines)
                  if frame[0] != "runtime.goexit"]  # Go leaves out this outermost frame
        names = [name for name, _ in frames]
        if function in names:
            found[tuple(frames[names.index(function) + 1:])] += sample.values["samples"]
    return found


def test_95_percent_of_stacks_are_whole_and_have_a_named_leaf(run):
    stacks = stacks_of(run.export().json)
    good = sum(stack["samples"] for stack in stacks if not stack.get("truncated")
               and "@0x" not in user_frames(stack)[0].get("symbol", "@0x"))
    assert good >= 0.95 * sum(stack["samples"] for stack in stacks) > 0


@pytest.mark.parametrize("function", ["main.leaf", "time.Now", "runtime.gcDrain"])
def test_the_callers_are_those_that_go_finds(run, function):
    own, ours = (callers_of(Pprof(run, name), function) for name in ("own.pb", "ours.pb"))
    # Go takes a tenth as many samples, and may miss a rare way to the function.
    assert own and own.most_common(1)[0][0] in ours
    if function == "main.leaf":
        assert set(own) == set(ours) and len(own) == 2


def test_a_stack_that_is_being_copied_leads_to_its_goroutine(run):
    copying = [symbols(user_frames(stack)) for stack in stacks_of(run.export().json)
               if "runtime.copystack" in symbols(stack["frames"]) and not stack.get("truncated")]
    assert any(names[-3:] == ["main.descend", "main.grow.func1", "runtime.goexit"]
               for names in copying)


def test_functions_and_lines_are_those_of_addr2line(run, go):
    leaves = {frame["address"]: frame for stack in stacks_of(run.export("--lines").json)
              if (frame := user_frames(stack)[0]).get("file", "").endswith("/calls")}
    answer = run_go(run, "tool", "addr2line", "calls", go=go, stdin="\n".join(leaves).encode())
    assert len(leaves) > 20
    assert answer.splitlines() == [
        line for frame in leaves.values()
        for line in (frame["symbol"], "{file}:{line}".format(**frame["lines"][0]))]


def test_stacks_lead_from_c_to_go_and_back(tools):
    """lld leaves a position-independent program's pointers to the loader."""
    program = build_go(tools, SOURCES / "callback.go", tools.directory / "callback",
                       "-ldflags=-w -extldflags=-fuse-ld=lld", "-buildmode=pie")
    stacks = stacks_of(tools.record("--source", "stacks", "--", program).json)
    for leaf in "spin", "main.back":
        assert {tuple(names[-5:]) for stack in stacks
                if (names := symbols(user_frames(stack)))[0] == leaf} == {
            ("runtime.cgocall", "main._Cfunc_work", "main.main", "runtime.main", "runtime.goexit")}


def start_lines(pprof):
    return {name: int(line) for name, line in re.findall(r" (main\.\w+) \S+ s=(\d+)", pprof.text)}


def declaration_of(function):
    lines = (SOURCES / "calls.go").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1)
                if line.startswith(f"func {function}("))


def scrape(tools, daemon, program):
    process = tools.start(program, "unused.pb", 1000000)
    daemon.config.write_text("[server]\npprof = yes\n")
    daemon.start("--pid", process.pid, "-F", 999, "--source", "stacks")
    wait_for(lambda: daemon.profile().samples_in("main.caller"), "a whole stack")
    status, body = daemon.http("/debug/pprof/profile?seconds=1")
    assert status == 200
    return tools.write("route.pb", body)


def test_the_export_and_the_route_have_start_lines(run, tools, daemon):
    route = Pprof(tools, scrape(tools, daemon, run.directory / "calls"))
    for pprof in Pprof(run, "ours.pb"), route:
        assert start_lines(pprof)["main.caller"] == declaration_of("caller")
    assert ("main.leaf", "main.inner", "main.caller") in {stack[:3] for stack in route.stacks()}
    assert str(SOURCES) not in route.text


@NEEDS_NEWER
def test_go_takes_the_export_and_the_route_for_pgo(tools, daemon):
    """preprofile is the part of `go build -pgo` that reads the profile."""
    program = build_go(tools, SOURCES / "calls.go", tools.directory / "calls", STRIPPED,
                       go=conda_go())
    tools.record("--source", "stacks", "--", program, "own.pb", 200)
    tools.brprof("export", "-f", "pprof", "-i", tools.profile_path, "-o", "ours.pb")

    def calls_of_leaf(profile):
        edges = run_go(tools, "tool", "preprofile", "-i", profile, go=conda_go())
        return set(re.findall(r"^(\S+)\nmain\.leaf\n(\d+) \d+$", edges, re.M))

    assert calls_of_leaf("ours.pb") == calls_of_leaf("own.pb") != set()
    assert calls_of_leaf(scrape(tools, daemon, program)) == {("main.inner", "0")}
