# SPDX-License-Identifier: BSD-2-Clause
"""Lines, and names for stripped binaries, are resolved when they are asked for."""

import http.server
import json
import os
import re
import shutil
import threading

import pytest

from harness.names import (PROGRAMS, Probe, build_work, functions, instructions, leaves, record,
                           share)
from harness.profile import Profile
from harness.workloads import build_id, output_of

COMPILERS = [("g++", "-gdwarf-5"), ("g++", "-gdwarf-4", "-gz"), ("clang++", "-gdwarf-5"),
             ("clang++", "-gdwarf-4", "-fdebug-info-for-profiling", "-ffunction-sections")]


def build_inlined(tools, compiler):
    tools.check(*compiler, "-O2", "-Wl,--build-id", PROGRAMS / "inlined.cc", "-o", "inlined")
    return tools.directory / "inlined"


def symbolize(tools, program, addresses):
    """llvm-symbolizer's frames. It takes the outermost name from the symbol table, so not that."""
    lines = tools.check("llvm-symbolizer", "--output-style=JSON", "--no-demangle", "-e", program,
                        stdin="\n".join(map(hex, addresses)).encode()).stdout.splitlines()
    for address, line in zip(addresses, lines, strict=True):
        frames = json.loads(line)["Symbol"]
        yield (address, [frame["FunctionName"] for frame in frames[:-1]],
               [(os.path.normpath(frame["FileName"]), frame["Line"], frame["Column"])
                for frame in frames], frames[0]["Discriminator"])


@pytest.mark.parametrize("compiler", COMPILERS, ids=" ".join)
def test_lines_and_inlined_calls_of_every_instruction_agree_with_llvm(tools, compiler):
    program = build_inlined(tools, compiler)
    covered = {address for name, addresses in functions(program).items() if name != "_start"
               for address in addresses}
    addresses = [address for address in instructions(program, "-j.text") if address in covered]
    places = Probe(tools, program, addresses).places("--lines")
    assert len(places) > 500
    assert max(len(place.get("lines", [])) for place in places.values()) >= 6

    for address, names, positions, discriminator in symbolize(tools, program, addresses):
        frames = places[address].get("lines", [{}])
        assert [frame.get("linkage_name", frame["function"]) for frame in frames[:-1]] == names
        assert [(os.path.normpath(frame.get("file", "")), frame.get("line", 0),
                 frame.get("column", 0)) for frame in frames] == positions, hex(address)
        assert frames[0].get("discriminator", 0) == discriminator


def test_folded_stacks_and_the_report_show_inlined_calls_only_when_asked(tools):
    program = build_inlined(tools, COMPILERS[0])
    Probe(tools, program, instructions(program, "-j.text"))
    folded = ("export", "--format", "folded", "-i", tools.profile_path)
    report = ("report", "--view", "stacks", "-n", "1000", "-i", tools.profile_path)
    assert re.search(r";shapes::median\(.*;shapes::Box::area\(\) const_\[i\] \d+$",
                     tools.brprof(*folded, "--lines").stdout, re.M)
    assert re.search(r"shapes::Box::area \(inlined\) < .* < shapes::median",
                     tools.brprof(*report, "--lines").stdout)
    assert "area" not in tools.brprof(*folded).stdout + tools.brprof(*report).stdout


def test_caller_is_at_the_line_of_its_call(tools, alpha):
    record(tools, alpha, "spin=100")
    call = 1 + (PROGRAMS / "work.c").read_text().splitlines().index(
        "\tbusy_entry(number(milliseconds));")
    callers = [stack["frames"][1] for stack in tools.export("--lines").all("stacks")
               if [frame.get("symbol") for frame in stack["frames"][:2]] == ["alpha", "step_spin"]]
    assert {caller["lines"][0]["line"] for caller in callers} == {call}


@pytest.fixture
def stripped(tools):
    """A profile of a stripped program that is gone. `right` and `wrong` hold what might name it."""
    for directory, function in ("wrong", "evil"), ("right", "busy"):
        (tools.directory / directory / "deep").mkdir(parents=True)
        build_work(tools.directory / directory / "deep/whole", function=function)
        tools.check("objcopy", "--only-keep-debug", f"{directory}/deep/whole", f"{directory}/debug")
    tools.check("strip", "right/deep/whole", "-o", "bare")
    profile = record(tools, "./bare", "spin=100")
    (tools.directory / "bare").unlink()
    assert "busy" not in leaves(*profile.processes)
    return profile


@pytest.mark.parametrize("kept", ["right/deep", "right/debug", "."])
def test_symbols_directory_names_a_stripped_binary_later(tools, stripped, kept):
    profile = tools.export("--symbols", kept, "--lines")
    assert share("busy", *profile.processes) > 0.9
    assert {stack["frames"][0]["lines"][0]["file"] for stack in profile.all("stacks")
            if stack["frames"][0].get("symbol") == "busy"} == {str(PROGRAMS / "busy.c")}


def test_file_that_is_not_the_same_binary_is_never_used(tools, stripped):
    """One has its path, and one has its build id but other code."""
    shutil.copy(tools.directory / "wrong/deep/whole", tools.directory / "bare")
    identity = build_id(tools.directory / "right/deep/whole")
    build_work(tools.directory / "wrong/forged", "-O1", f"-Wl,--build-id=0x{identity}",
               function="evil")
    tools.check("objcopy", "--only-keep-debug", "wrong/forged", "wrong/forged.debug")
    profile = tools.export("--symbols", "wrong", "--lines")
    assert leaves(*profile.processes) == leaves(*stripped.processes)
    assert not any("lines" in frame for stack in profile.all("stacks") for frame in stack["frames"]
                   if frame.get("file", "").endswith("/bare"))


def test_recording_from_another_machine_is_named_from_the_directory(tools):
    program = build_work(tools.directory / "busy")
    address = functions(program)["busy"][3]
    probe = Probe(tools, program, [address], recorded_as=tools.directory / "elsewhere")
    assert probe.names() == {address: None}
    assert probe.names("--symbols", tools.directory) == {address: "busy"}


def test_symbols_directory_that_does_not_exist_is_an_error(tools, alpha):
    record(tools, alpha)
    assert "nowhere" in tools.try_brprof("report", "-i", tools.profile_path, "--symbols",
                                         "nowhere").complaint()


@pytest.fixture
def server(tools):
    """A debuginfod on loopback: it serves the directory `served`, and lists what it is asked."""
    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.asked.append(self.path)

    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), lambda *request: Handler(*request, directory=tools.directory / "served"))
    server.asked = []
    server.env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*",
                  "DEBUGINFOD_CACHE_PATH": str(tools.directory / "cache")}
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("served, named", [("right", True), ("wrong", False)])
def test_debuginfod_names_a_binary_if_it_sends_the_right_file(tools, stripped, server, served,
                                                              named):
    path = f"/buildid/{build_id(tools.directory / 'right/debug')}/debuginfo"
    tools.check("install", "-D", f"{served}/debug", f"served{path}")
    output = tools.brprof("export", "--format", "json", "-i", tools.profile_path, env=server.env)
    names = leaves(*Profile(json.loads(output.stdout)).processes)
    assert path in server.asked
    assert ("busy" in names, "evil" in names) == (named, False)


def test_recording_never_asks_a_server_and_the_daemon_has_no_client(tools, server):
    tools.check("strip", build_work(tools.directory / "busy"))
    tools.brprof("record", "-o", tools.profile_path, "--", "./busy", "spin=50", env=server.env)
    assert server.asked == []
    assert "debuginfod" not in output_of("nm", "-D", tools.brprofd_path)
