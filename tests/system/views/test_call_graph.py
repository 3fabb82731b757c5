# SPDX-License-Identifier: BSD-2-Clause
"""The view of a function's callers and callees, on stacks whose counts are known."""

import re

from harness.recording import Context
from .subjects import BASE, line_with, running, save, view


def profile_of(tools, walk, stacks):
    recording = running(walk.program)
    for labels, times in stacks.items():
        recording.sample([], [Context.USER, *(BASE + walk.at[label] for label in labels.split())],
                         times=times)
    return save(tools, recording)


def neighbours(row):
    return [(other["relation"], other["function"], other["samples"])
            for other in row.get("neighbours", [])]


def test_a_function_has_its_callers_and_then_its_callees(tools, walk):
    profile = profile_of(tools, walk, {
        "decision leave_often after_often": 60, "decision leave_never after_never": 30,
        "leave_often after_often": 40, "column after_nest": 70})
    rows = {row["function"]: row for row in view(tools, profile, "callgraph")}

    assert [(name, row["samples"]) for name, row in rows.items()] == [
        ("main", 200), ("often", 100), ("decide", 90), ("nest", 70), ("never", 30)]
    assert neighbours(rows["decide"]) == [("caller", "often", 60), ("caller", "never", 30)]
    assert neighbours(rows["often"]) == [("caller", "main", 100), ("callee", "decide", 60)]

    text = tools.brprof("report", profile, "-v", "callgraph", "--function", "often").stdout
    call = line_with(walk.source, "likely call")
    assert re.search(r"50.0% +20.0% +100 +often +walk\n.* 100.0% +called by main .*\n"
                     rf" +30.0% +60 +60.0% +calls decide +walk.s:{call} ", text)
    assert "called by" not in tools.brprof("report", profile).stdout


def test_recursion_counts_a_sample_once(tools, walk):
    profile = profile_of(tools, walk, {"often leave_often leave_often leave_often after_often": 40})
    [row] = view(tools, profile, "callgraph", "--function", "often")
    assert row["samples"] == 40
    assert sorted(neighbours(row)) == [
        ("callee", "often", 40), ("caller", "main", 40), ("caller", "often", 40)]
