# SPDX-License-Identifier: BSD-2-Clause
"""Debian's own programs, which have no frame pointers."""

import json
import os
import re
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from harness.lookahead import workloads
from harness.profile import addresses
from harness.unwind import SOURCES, stacks_of, user_frames
from harness.waiting import wait_for

PROGRAMS = ["gzip", "sqlite3", "python3", "cc1"]
DYNAMIC_LINKER = "/lib64/ld-linux-x86-64.so.2"
START_UP_SIZE = 64


def start_up_code(tools, program):
    """The file, and the offsets in it just after its entry point."""
    path = os.path.realpath(shutil.which(program))
    headers = tools.check("readelf", "-lW", path).stdout
    entry = int(re.findall(r"Entry point (\w+)", headers)[0], 16)
    offset, address = (int(number, 16) for number in
                       re.findall(r"LOAD +(\w+) (\w+).* R E ", headers)[0])
    return {(path, hex(entry - address + offset + i)) for i in range(START_UP_SIZE)}


@pytest.mark.parametrize("name", PROGRAMS)
def test_98_percent_of_stacks_reach_the_entry_point(tools, name):
    command = workloads.prepare(name, tools.directory).command
    profile = tools.record("--source", "stacks", "--", *command)
    starts = start_up_code(tools, command[0]) | start_up_code(tools, DYNAMIC_LINKER)

    whole = 0
    for stack in stacks_of(profile.json):
        outermost = stack["frames"][-1]
        reached = (outermost.get("file"), outermost.get("offset")) in starts
        assert reached or stack.get("truncated"), stack
        whole += stack["samples"] * reached
    print(f"{name}: {whole} of {profile.totals['samples']} samples have whole stacks")
    assert whole >= 0.98 * profile.totals["samples"] > 0


def child_running(parent, program):
    for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
        with suppress(FileNotFoundError, ProcessLookupError):
            if os.path.samefile(f"/proc/{child}/exe", shutil.which(program)):
                return int(child)


def lasting_command(name, folder):
    """It must outlast the stops even if they come late, and is killed after them."""
    if name != "gzip":
        return workloads.prepare(name, folder, 20 if name == "sqlite3" else 4).command
    # A longer text would take seconds to make up.
    *command, text = workloads.prepare(name, folder).command
    return command + [text] * 20


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_frames_are_those_that_gdb_finds(tools, name):
    command = lasting_command(name, tools.directory)
    recorder = tools.start(tools.brprof_path, "record", "--source", "stacks",
                           "-o", tools.profile_path, "--", *command)
    recorder.wait_for_output("sampling with")
    pid = wait_for(lambda: child_running(recorder.pid, command[0]), "the command")
    wait_for(lambda: int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) > 1e8, "its start")
    os.kill(pid, signal.SIGSTOP)

    stops = tools.directory / "stops.json"
    gdb = tools.check("gdb", "-nx", "-batch", "-p", pid,
                      "-ex", "handle SIGSTOP nostop nopass", "-x", SOURCES / "gdb_stops.py",
                      "-ex", "kill", env={"STOPS": str(stops), "DEBUGINFOD_URLS": ""})
    assert stops.exists(), gdb.stderr
    recorder.wait()

    sampled = {addresses(user_frames(stack)) for stack in stacks_of(tools.export().json)}
    expected = [tuple(frames[:128]) for frames in json.loads(stops.read_text())]
    assert expected and [frames for frames in expected if frames not in sampled] == []
