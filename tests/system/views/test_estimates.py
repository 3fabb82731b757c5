# SPDX-License-Identifier: BSD-2-Clause
"""Estimated mispredictions and trip counts, of live runs of patterns.c."""

import json
import re

import pytest
from pytest import approx

from harness.patterns import TRACING, Patterns
from harness.recording import Entry, running_app
from harness.waiting import wait_for
from .subjects import annotation, save, view

NAMES = """sorted period_4 period_64 one_in_ten one_in_four coin correlated four_targets four_trips
           undecidable""".split()


@pytest.fixture(scope="module")
def patterns(module_tools):
    return Patterns(module_tools)


@pytest.fixture(scope="module")
def profile(patterns):
    return patterns.record(400, *NAMES)


@pytest.fixture(scope="module")
def estimates(patterns, profile):
    return patterns.estimates("-i", profile)


def text_of(tools, *arguments):
    return " ".join(tools.brprof(*arguments).stdout.split())


# A loop of one to four trips is left after each of its first three a quarter of the time, which is
# 0.75 misses in 2.5 trips.
@pytest.mark.parametrize("name, rate", [("coin", 0.5), ("correlated", 0.5), ("one_in_four", 0.25),
                                        ("one_in_ten", 0.1), ("four_targets", 0.75),
                                        ("four_trips", 0.3)])
def test_random_branch_is_missed_as_often_as_chance_has_it(estimates, name, rate):
    assert estimates[name]["misprediction_rate"] == approx(rate, abs=0.05)
    assert 0 < estimates[name]["uncertainty"] < 0.05


@pytest.mark.parametrize("name", ["sorted", "period_4", "period_64", "echo"])
def test_branch_with_a_pattern_reads_under_one_percent(estimates, name):
    assert estimates[name]["misprediction_rate"] < 0.01


def test_row_is_one_instruction_and_says_that_it_is_estimated(tools, profile, estimates):
    rows = view(tools, profile, "mispredictions")
    shares = [row["share"] for row in rows]

    assert len({json.dumps(row["from"]) for row in rows}) == len(rows)
    assert shares == sorted(shares, reverse=True) and sum(shares) == approx(1, abs=1e-4)
    for row in rows:
        assert row["estimated"] == ["share", "misprediction_rate"]
        assert not {"to", "mispredicted"} & set(row)
    assert estimates["four_targets"]["type"] == "indirect_jump"


def test_other_views_have_the_same_rates(tools, patterns, profile, estimates):
    for name, branch in ("branches", "coin"), ("indirect", "four_targets"):
        row = patterns.by_name(view(tools, profile, name))[branch]
        assert row["misprediction_rate"] == estimates[branch]["misprediction_rate"]
        assert row["estimated"] == ["misprediction_rate"]

    # The loop's own branch runs as often as the random one, and is never missed.
    functions = {row["function"]: row for row in view(tools, profile, "functions")}
    assert functions["coin"]["misprediction_rate"] == approx(0.25, abs=0.03)


def test_default_report_has_the_estimates_and_calls_them_so(tools, profile):
    report = text_of(tools, "report", "-i", profile)
    assert "Branches by estimated mispredictions" in report and "Est. missed" in report
    assert "not measured" in report and "Mispredicted" not in report


def test_branch_that_traces_cannot_decide_is_named_and_gets_no_rate(tools, profile, estimates):
    functions = {row["function"]: row for row in view(tools, profile, "functions")}
    assert "undecidable" not in estimates and "misprediction_rate" not in functions["undecidable"]
    assert re.search(r"ended at a branch .* undecidable\+0x",
                     text_of(tools, "report", "-i", profile, "-v", "mispredictions"))


def test_annotate_has_rates_on_branches_and_trip_counts_on_loops(tools, profile, estimates):
    function = annotation(tools, profile, "four_trips")
    [branch] = [instruction for block in function["blocks"] for instruction in block["instructions"]
                if instruction["offset"] == estimates["four_trips"]["from"]["offset"]]
    outer, inner = function["loops"]

    assert branch["misprediction_rate"] == estimates["four_trips"]["misprediction_rate"]
    assert inner["trip_counts"] == [{"min": trips, "max": trips, "share": approx(0.25, abs=0.05)}
                                    for trips in (1, 2, 3, 4)]
    assert all("max" not in span for span in outer["trip_counts"])
    assert inner["trip_counts"] in [row.get("trip_counts") for row in view(tools, profile, "loops")]
    assert re.search(r"Est\. missed .* est\. trips 1: 2\d%, 2: 2\d%, 3: 2\d%, 4: 2\d% .* jns",
                     text_of(tools, "annotate", "four_trips", "-i", profile))
    assert "longer than a trace" in text_of(tools, "annotate", "coin", "-i", profile)


def test_too_few_traces_are_not_good_news(tools, patterns):
    tools.record("--source", "lookahead", "-F", "20", "--", patterns.program, "200", "coin")
    arguments = ("report", "-i", tools.profile_path, "-v", "mispredictions")
    report = json.loads(tools.brprof(*arguments, "--json").stdout)

    assert report["views"]["mispredictions"]["rows"] == []
    assert "too few traces" in report["estimates"]["warning"]
    assert "misprediction_rate" not in report["estimates"]
    if report["totals"]["samples"]:
        assert re.search("too few traces.* record for longer", text_of(tools, *arguments))
        assert "no mispredicted" not in text_of(tools, *arguments)


def test_records_without_predictions_are_not_good_news(tools):
    recording = running_app()
    recording.sample([Entry(0x1010, 0x1000)] * 2)
    report = text_of(tools, "report", "-i", save(tools, recording), "-v", "mispredictions")
    assert "cannot tell which branches are mispredicted" in report


def test_daemon_serves_the_estimates(tools, daemon, patterns):
    daemon.start(*TRACING, "--pid", tools.start(patterns.program, "0", "correlated").pid)
    wait_for(lambda: daemon.call("HotBranches", limit=1)["estimates"]["traces"] >= 400, "traces")
    worst = daemon.call("HotBranches", order="mispredicted", limit=1)["branches"]
    hottest = patterns.by_name(daemon.call("HotBranches")["branches"])

    assert list(patterns.by_name(worst)) == ["correlated"]
    assert worst[0]["estimated"] == ["share", "misprediction_rate"]
    assert "mispredicted" not in worst[0]
    for rows in hottest, patterns.estimates("--socket", daemon.socket):
        assert rows["correlated"]["misprediction_rate"] == approx(0.5, abs=0.05)
        assert rows["echo"]["misprediction_rate"] < 0.01
