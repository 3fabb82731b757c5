# SPDX-License-Identifier: BSD-2-Clause
"""diff finds a branch that became unpredictable, though nothing else about it changed."""

import json

import pytest

from harness.paths import PROGRAMS
from harness.released import unpack_format_1
from harness.workloads import compile_c

SOURCE = PROGRAMS / "coin.c"


@pytest.fixture(scope="module")
def runs(module_tools):
    coin = compile_c(SOURCE, module_tools.directory / "coin")
    for name, mode, milliseconds in (("easy", "alternate", 400), ("hard", "random", 400),
                                     ("longer", "random", 900), ("brief", "random", 20)):
        module_tools.brprof("record", "--source", "lookahead", "-o", name, "--", coin, mode,
                            milliseconds)
    return module_tools.directory


def predictions(tools, before, after):
    changes = json.loads(tools.brprof("diff", "--json", before, after).stdout)["changes"]
    return [change for change in changes if change["kind"] == "mispredictions"]


def test_a_branch_that_became_random_is_listed_as_an_estimate_and_fails(tools, runs):
    [change] = predictions(tools, runs / "easy", runs / "hard")
    line = SOURCE.read_text().splitlines()[change["from"]["lines"][0]["line"] - 1]
    assert "the subject" in line and change["worse"]
    assert change["before"]["percent"] < 2
    assert change["after"]["percent"] == pytest.approx(50, abs=10)
    assert change["estimated"] == ["before", "after"] and "count" not in change["after"]

    failed = tools.try_brprof("diff", runs / "easy", runs / "hard", "--fail-above", 5)
    assert "estimated share mispredicted of count_heads" in failed.complaint()
    assert "Est. after" in failed.stdout and "became unpredictable" in failed.stdout


def test_one_that_became_regular_is_no_harm(tools, runs):
    [change] = predictions(tools, runs / "hard", runs / "easy")
    assert not change["worse"]


def test_more_traces_are_no_change(tools, runs):
    assert predictions(tools, runs / "hard", runs / "longer") == []
    assert predictions(tools, runs / "longer", runs / "hard") == []


def test_too_few_traces_are_not_taken_for_good_news(tools, runs):
    assert "not compared. On the second side, there are too few traces" in tools.brprof(
        "diff", runs / "easy", runs / "brief").stdout


def test_a_baseline_of_the_first_release_must_be_recorded_again(tools, runs):
    old = unpack_format_1(tools) / "recorded.brprof"
    assert "On the first side, the version that recorded this kept no whole traces" in tools.brprof(
        "diff", old, runs / "hard").stdout
