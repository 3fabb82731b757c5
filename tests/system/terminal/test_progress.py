# SPDX-License-Identifier: BSD-2-Clause
"""Progress on a terminal, Ctrl-C, and examples in the help."""

import os
import random
import re
import signal

import pytest

from harness.recording import running_app
from .terminals import Pty

CTRL_C = "\x03"
ERASED = "\r\x1b[K"


def record(tools, *arguments):
    return tools.brprof_path, "record", "--source", "stacks", "-o", tools.profile_path, *arguments


def test_ctrl_c_ends_the_progress_and_keeps_the_profile(tools, spin):
    with Pty(tools, *record(tools, "-p", tools.start(spin, "main").pid)) as pty:
        pty.wait_for(r"\r\[0:\d\d\] recording: [1-9][\d,]* samples; Ctrl-C")
        pty.type(CTRL_C)
        assert pty.process.wait().status == 0
        pty.wait_for(re.escape(ERASED) + r"brprof: wrote [^\r]*\r\n\Z")
    assert tools.export().samples_in("count") > 0


def test_beside_a_command_the_cursor_is_left_alone(tools, spin):
    with Pty(tools, *record(tools, "--", spin, "main")) as pty:
        pty.wait_for(r"\x1b7\x1b\[\d+G\[0:\d\d\] recording: [1-9][\d,]* samples\x1b\[K\x1b8")
        pty.type(CTRL_C)
        assert pty.process.wait().status == 128 + signal.SIGINT
        assert not re.search(r"\r(?!\n)", pty.text)
    assert tools.export().samples_in("in_main") > 0


def test_there_is_none_off_a_terminal_or_on_a_dumb_one(tools, spin):
    command = record(tools, "-d", "1.6", "-p", tools.start(spin, "wait").pid)
    with Pty(tools, *command, env={"TERM": "dumb"}) as pty:
        assert "recording:" not in tools.check(*command, "-o", "other.brprof").stderr
        pty.wait_for("wrote")
        assert "recording:" not in pty.text


@pytest.mark.parametrize("command, stage", [
    ("import -o pipe perf.data", "writing the profile"),
    ("export -f json -i profile.brprof -o pipe", "writing the export")])
def test_a_long_import_or_export_says_what_it_is_doing(tools, command, stage):
    """The work lasts for as long as nobody reads its output, which is more than a pipe holds."""
    recording = running_app()
    for address in random.Random(1).sample(range(1 << 46), 20000):
        recording.sample(ip=address)
    tools.brprof("import", "-o", tools.profile_path, tools.write("perf.data", recording))
    os.mkfifo(tools.directory / "pipe")

    with Pty(tools, tools.brprof_path, *command.split()) as pty:
        with open(tools.directory / "pipe", "rb") as pipe:
            pty.wait_for(rf"\r\[0:\d\d\] {stage}")
            assert pipe.read()
        assert pty.process.wait().status == 0
        pty.wait_for(re.escape(ERASED) + r"(brprof: [^\r]*\r\n)?\Z")


@pytest.mark.unprivileged
def test_every_help_has_an_example(tools):
    commands = re.findall(r"^  (\w+) ", tools.brprof("--help").stdout, re.M)
    assert {"diff", "top"} <= set(commands)
    for command in commands:
        examples = tools.brprof(command, "--help").stdout.partition("Examples")[2]
        assert f"brprof {command}" in examples
