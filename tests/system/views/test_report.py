# SPDX-License-Identifier: BSD-2-Clause
"""What `report` selects, and how it looks on a terminal and off one."""

import json
import re
import shlex
import sqlite3
import unicodedata
from contextlib import closing

import pytest

from harness.recording import Context, Entry, Type, running_app
from .subjects import line_with, offset, save, view

VIEWS = """functions branches mispredictions blocks loops calls indirect transactions stacks
           registers threads callgraph"""
COLOUR = re.compile(r"\x1b\[\d+m")


def on_terminal(tools, columns, *arguments, **env):
    command = shlex.join(map(str, [tools.brprof_path, *arguments]))
    return tools.check("script", "-qec", f"stty cols {columns}; {command}", "/dev/null",
                       env={"TERM": "xterm", "SHELL": "/bin/sh", **env}).stdout.replace("\r", "")


def width(line):
    return sum(1 + (unicodedata.east_asian_width(character) == "W") for character in line)


def test_branch_has_its_function_line_and_caller(tools, walk):
    report = tools.brprof("report", "-i", walk.profile, "-v", "branches", "--callers", 1).stdout
    decision, call = (line_with(walk.source, words) for words in ("a decision", "likely call"))
    assert re.search(rf"30 +50 +37.5% +33.3% +6.0 +cond +decide\+0x2 +\+0x6 +walk.s:{decision} "
                     r"+\w+ 50% +walk\n", report)
    assert re.search(rf"\n +30 +10 +75.0% +33.3% +6.0 +often \(walk.s:{call}\)\n", report)


def test_json_has_every_view_and_says_how_many_rows_matched(tools, walk):
    report = tools.brprof("report", "-i", walk.profile, "--json", "-n", 1).stdout
    views = json.loads(report)["views"]
    assert list(views) == VIEWS.split()
    assert (views["calls"]["matched"], len(views["calls"]["rows"])) == (7, 1)
    assert views["registers"] == {"matched": 0, "rows": []}
    [function], [stack] = views["functions"]["rows"], views["stacks"]["rows"]
    assert (function["function"], function["samples"], function["share"]) == ("nest", 80, 0.5)
    assert [frame["symbol"] for frame in stack["frames"]] == ["nest", "main"]


@pytest.mark.parametrize("options, labels", [
    ("--sort taken_rate", ["next_column", "next_row", "decision"]),
    ("--sort taken_rate --reverse", ["decision", "next_row", "next_column"]),
    ("--sort not_taken --function NEST", ["next_column", "next_row"]),
    ("--min-count 81", ["next_column"]),
])
def test_rows_are_sorted_and_filtered(tools, walk, options, labels):
    rows = view(tools, walk.profile, "branches", *options.split())
    assert [offset(row["from"]) for row in rows if "taken_rate" in row] == [
        walk.at[label] for label in labels]


@pytest.mark.parametrize("slowdown", [None, 64])
def test_thin_rate_is_marked_and_sorted_after_solid_ones(tools, slowdown):
    recording = running_app()
    recording.sample([Entry(0x1010, 0x2000, mispredicted=True)], times=29)
    recording.sample([Entry(0x1020, 0x2000, mispredicted=True)], times=3)
    recording.sample([Entry(0x1020, 0x2000, predicted=True)], times=27)
    profile = save(tools, recording)
    with closing(sqlite3.connect(profile)) as database, database:
        database.execute("UPDATE windows SET slowdown = ?", [slowdown])

    solid, thin = view(tools, profile, "mispredictions", "--sort", "misprediction_rate")
    assert (solid["misprediction_rate"], thin["misprediction_rate"]) == (0.1, 1)
    assert "misprediction_rate" in set(thin["thin"]) - set(solid["thin"])
    report = tools.brprof("report", "-i", profile, "-v", "mispredictions").stdout
    assert " ~100.0% " in report and " 10.0% " in report and "~ Thinly sampled" in report


@pytest.mark.parametrize("entry, absent, reason", [
    (None, "Branches", "all about branches, as the samples hold call stacks only"),
    (Entry(0x1010, 0x1000), "Mispredicted", "mispredictions and cycles, as the branch records"),
    (Entry(0x1010, 0x1000, predicted=True), "Cycles", "Left out  cycles, as"),
])
def test_column_that_cannot_be_filled_is_left_out_with_a_reason(tools, entry, absent, reason):
    recording = running_app()
    recording.sample([entry] * 2 if entry else [])
    report = tools.brprof("report", "-i", save(tools, recording)).stdout
    assert absent not in report and report.count(reason) == 1


def test_saturated_mean_and_aborts_keep_their_columns(tools):
    recording = running_app()
    recording.sample([Entry(0x1140, 0x1200, Type.JUMP, predicted=True, in_transaction=True,
                            aborted=True, cycles=65535), Entry(0x1040, 0x1100)], times=30)
    report = tools.brprof("report", "-i", save(tools, recording)).stdout
    assert re.search(r"100.0% +1,966,050 +30 +65535.0\+ +app\+0x100 ", report)
    assert re.search(r"100.0% +30 +30 +30 +65535.0 +app\+0x140 ", report)


@pytest.mark.parametrize("columns", [80, 132])
def test_nothing_is_wider_than_the_terminal(tools, walk, columns):
    recording = running_app()
    recording.exec("漢字漢字漢")
    recording.map(0x1000, 0x1000, "/nowhere/" + "長い名前" * 20)
    recording.sample([Entry(0x1010, 0x1000, predicted=True, cycles=3)] * 2,
                     [Context.USER, 0x1000, 0x1100, 0x1200])

    for arguments in (["report", "-i", save(tools, recording)], ["report", "-i", walk.profile],
                      ["annotate", "nest", "-i", walk.profile]):
        lines = COLOUR.sub("", on_terminal(tools, columns, *arguments)).splitlines()
        assert columns * 0.6 < max(map(width, lines)) <= columns


def test_columns_that_a_narrow_terminal_costs_are_named(tools, walk):
    arguments = "report", "-i", walk.profile, "-v", "branches"
    assert re.search(r"No room for: .*Binary", on_terminal(tools, 80, *arguments))
    assert "No room" not in tools.brprof(*arguments).stdout
    assert tools.brprof(*arguments, "--width", 80).stdout == \
        on_terminal(tools, 200, *arguments, COLUMNS="80", NO_COLOR="1")


def test_the_help_s_options_fit_the_terminal(tools):
    narrow, whole = on_terminal(tools, 80, "help", "report"), tools.brprof("help", "report").stdout
    assert narrow.split() == whole.split()
    assert max(map(len, narrow.split("Options:")[1].split("Examples:")[0].splitlines())) <= 80


def test_colour_is_for_terminals_that_want_it(tools, walk):
    arguments = "report", "-i", walk.profile
    coloured = on_terminal(tools, 100, *arguments)
    assert COLOUR.search(coloured) and "\x1b" not in tools.brprof(*arguments).stdout
    for env in {"NO_COLOR": "1"}, {"TERM": "dumb"}:
        assert on_terminal(tools, 100, *arguments, **env) == COLOUR.sub("", coloured)


@pytest.mark.parametrize("options, words", [
    ("--comm wolk", "no sample matches --comm 'wolk'; there are samples of walk"),
    ("--pid 4242 --comm walk --unit x", "--unit 'x' among those that match --pid and --comm"),
    ("--pid 7 --comm walk", "no sample matches --pid 7; there are samples of 4242"),
    ("--since 1h", "no sample matches --since; the profile has no date"),
    ("--capture 3 --comm walk", "no sample matches --capture"),
    ("--function nest --binary libc", "is left by --binary"),
    ("--function nothing --binary walk", "is left by --function"),
    ("--function nest --min-count 9999", "is left by --min-count"),
])
def test_empty_selection_names_the_filter_that_emptied_it(tools, walk, options, words):
    result = tools.brprof("report", "-i", walk.profile, *options.split())
    assert words in result.stderr + result.stdout


def test_empty_selection_from_the_daemon_names_its_filter_too(tools, walk, daemon):
    daemon.replay(walk.recording)
    assert "--comm 'x' among those that match --pid; there are samples of walk" in tools.brprof(
        "export", "--format", "folded", "--socket", daemon.socket, "--pid", 4242, "--comm", "x"
    ).stderr


def test_unknown_sort_key_gets_those_of_the_view(tools, walk):
    complaint = tools.try_brprof("report", "-i", walk.profile, "-v", "loops", "-s",
                                 "taken_rate").complaint(2)
    assert "trips" in complaint and "not_taken" not in complaint
