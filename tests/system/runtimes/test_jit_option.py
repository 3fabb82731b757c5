# SPDX-License-Identifier: BSD-2-Clause
"""`record --jit` on the real runtimes."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness.conda import conda_python, has_conda
from harness.paths import CHECKOUT, PROGRAMS
from harness.profile import symbols
from harness.unwind import stacks_of, user_frames

SOURCES = PROGRAMS / "runtimes"
RECURSION = "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\nfib(32)"


def record(tools, *command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    profile = tools.record("--jit", "--source", "stacks", "--", *command)
    for pid in profile.pids():
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return profile


def check(profile, callee, caller):
    """Only stacks that pass through generated code count.

    The others include those that came before the table of a library that the runtime loads.
    """
    stacks = [stack for stack in stacks_of(profile.json)
              if any(frame.get("file") == "[jit]" for frame in stack["frames"])]
    total = sum(stack["samples"] for stack in stacks)
    named = sum(stack["samples"] for stack in stacks
                if all("symbol" in frame for frame in stack["frames"]
                       if frame.get("file") == "[jit]"))
    whole = [stack for stack in stacks if not stack.get("truncated")]
    late = profile.totals.get("lost", {}).get("stacks_cut_no_table", 0)
    assert named >= 0.95 * total > 50
    assert sum(stack["samples"] for stack in whole) + late >= 0.95 * total

    names = [" < ".join(map(str, symbols(user_frames(stack)))) for stack in whole]
    assert any(callee in text and caller in text.partition(callee)[2] for text in names)


def test_java(tools):
    check(record(tools, "java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
                 SOURCES / "Work.java"), "java.lang.String.compareTo", "Work.round")


def test_node(tools):
    check(record(tools, "node", SOURCES / "work.js"), "byText", "round")


def test_node_with_a_jitdump_file(tools):
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    check(tools.record("--source", "stacks", "--", "node", "--perf-prof",
                       "--interpreted-frames-native-stack", SOURCES / "work.js"), "byText", "round")


@pytest.mark.skipif(not has_conda(), reason="micromamba is not installed")
def test_python(tools):
    check(record(tools, conda_python(), "-c", RECURSION), "py::fib", "py::<module>")


def test_it_says_what_it_sets_and_keeps_the_users_own_settings(tools):
    result = tools.brprof("record", "--jit", "--source", "stacks", "--", "env",
                          env={"NODE_OPTIONS": "--no-warnings", "PYTHONPERFSUPPORT": "0",
                               "ERL_AFLAGS": "-setcookie hush"})
    variables = dict(line.split("=", 1) for line in result.stdout.splitlines() if "=" in line)
    assert variables["NODE_OPTIONS"].startswith("--perf-basic-prof ")
    assert variables["NODE_OPTIONS"].endswith(" --no-warnings")
    assert variables["PYTHONPERFSUPPORT"] == "0"
    for name in "JAVA_TOOL_OPTIONS", "DOTNET_PerfMapEnabled":
        assert f"{name}='{variables[name]}'" in result.stderr
    assert variables["ERL_AFLAGS"] == "+JPperf true -setcookie hush"
    assert "ERL_AFLAGS='+JPperf true', and then your own flags" in result.stderr
    assert "PYTHONPERFSUPPORT stays" in result.stderr and "hush" not in result.stderr


def test_the_manuals_recipes_are_what_it_sets(tools):
    log = tools.brprof("record", "--jit", "--source", "stacks", "--", "true").stderr
    manual = (CHECKOUT / "docs" / "runtimes.md").read_text()
    recipes = re.findall(r"^(\w+)=(?:'(.*)'|(\w+)$)", manual, re.M)
    assert [(name, flags or word) for name, flags, word in recipes] == re.findall(
        r": (\w+)='(.*)'", log) != []


def test_it_needs_a_command(tools):
    result = tools.try_brprof("record", "--jit", "--pid", os.getpid())
    assert result.status == 2 and "--jit needs a command" in result.stderr


def test_the_report_names_it_where_it_was_left_out(tools):
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    tools.record("--source", "stacks", "--", "node", "-e",
                 "for (let i = 0, sum = 0; i < 2e8; i++) sum ^= i")
    report = " ".join(tools.brprof("report", "-i", tools.profile_path).stdout.split())
    assert "record --jit" in report and "start node with --perf-basic-prof" in report
