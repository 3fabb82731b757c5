# SPDX-License-Identifier: BSD-2-Clause
"""Probabilities, callers, loops and targets, against paths and programs whose odds are known."""

import platform

import pytest
from pytest import approx

from harness.recording import Entry, Event, Filter, Type, running_app
from harness.workloads import compile_c
from .subjects import (BASE, COLUMNS, ROUNDS, ROWS, SOURCES, Walk, annotation, instructions,
                       line_with, link, offset, offsets_of_labels, running, save, view)


def caller(part):
    return part["callers"][0]["symbol"]


@pytest.mark.parametrize("typed", [True, False], ids=["typed", "untyped"])
@pytest.mark.parametrize("binary", ["at hand", "gone"])
def test_counts_are_exact_with_or_without_types_and_binary(tools, typed, binary):
    walk = Walk(tools, typed)
    if binary == "gone":
        walk.program.unlink()

    branches = {offset(row["from"]): row for row in view(tools, walk.profile, "branches")}
    decision, inner = branches[walk.at["decision"]], branches[walk.at["next_column"]]
    assert (decision["count"], decision["not_taken"], decision["taken_rate"]) == (30, 50, 30 / 80)
    assert (decision["mispredicted"], decision["misprediction_rate"]) == (10, approx(1 / 3, 1e-5))
    assert (inner["type"], inner["taken_rate"]) == ("conditional", (COLUMNS - 1) / COLUMNS)
    assert "not_taken" not in branches[walk.at["again"]]
    assert ("inferred" in branches[walk.at["again"]]) == (not typed and binary == "gone")

    assert [(offset(row["start"]), row["depth"], row["trips"], row["iterations"])
            for row in view(tools, walk.profile, "loops", "--function", "nest")] == [
        (walk.at["column"], 2, COLUMNS, ROUNDS * ROWS * COLUMNS),
        (walk.at["row"], 1, ROWS, ROUNDS * ROWS)]

    [indirect] = view(tools, walk.profile, "indirect")
    assert offset(indirect["from"]) == walk.at["dispatch"]
    assert [(target["to"]["symbol"], target["target_share"]) for target in indirect["targets"]] == [
        ("add", 0.75), ("subtract", 0.25)]

    assert {(row["from"]["symbol"], row["to"]["symbol"]): row["count"]
            for row in view(tools, walk.profile, "calls")} == {
        ("main", "often"): 40, ("main", "never"): 40, ("main", "nest"): 40, ("main", "add"): 30,
        ("main", "subtract"): 10, ("often", "decide"): 40, ("never", "decide"): 40}

    listed = instructions(annotation(tools, walk.profile, "decide"))
    assert listed[walk.at["decision"]]["taken_rate"] == 30 / 80


def test_caller_under_which_a_branch_is_never_taken_is_listed(tools, walk):
    [decision] = view(tools, walk.profile, "mispredictions")
    assert {caller(part): (part["count"], part["not_taken"]) for part in decision["by_caller"]} == {
        "often": (30, 10), "never": (0, 40)}

    [decision] = view(tools, walk.profile, "mispredictions", "--callers", 2)
    assert {tuple(place["symbol"] for place in part["callers"])
            for part in decision["by_caller"]} == {("often", "main"), ("never", "main")}


@pytest.mark.parametrize("binary", ["at hand", "gone"])
def test_way_through_the_cold_part_does_not_leave_its_loop(tools, binary):
    """Of 12 trips, every fourth goes through the cold part, which calls a function."""
    program = link(tools.write("split.s", """
        .type scan, @function; .type scan.cold, @function; .type warn, @function
        scan: nop; turn: nop; unlikely: js scan.cold; nop; resume: nop; repeat: jl turn; leave: ret
        .size scan, . - scan
        scan.cold: nop; calling: call warn; called: nop; back: jmp resume
        .size scan.cold, . - scan.cold
        warn: ret
        .size warn, . - warn
        """), tools.directory / "split")
    at = offsets_of_labels(program, "scan")
    detour = [("unlikely", "scan.cold", Type.COND), ("calling", "warn", Type.CALL),
              ("warn", "called", Type.RETURN), ("back", "resume", Type.JUMP)]
    path = []
    for trip in range(1, 13):
        path += detour * (trip % 4 == 0) + [("repeat", "turn", Type.COND)] * (trip < 12)
    entries = [Entry(BASE + at[source], BASE + at[target], kind) for source, target, kind in path]
    recording = running(program)
    recording.sample([Entry(BASE + at["leave"], 0x1005, Type.RETURN), *entries[::-1],
                      Entry(0x1000, BASE + at["scan"], Type.CALL)], times=40)
    profile = save(tools, recording)
    if binary == "gone":
        program.unlink()

    assert [row["trips"] for row in view(tools, profile, "loops")] == [12]
    assert [loop["trips"] for loop in annotation(tools, profile, "scan")["loops"]] == [12]


def test_loop_with_calls_in_it_and_no_end_has_no_trip_count(tools, walk):
    [endless] = view(tools, walk.profile, "loops", "--function", "main")
    assert offset(endless["start"]) == walk.at["again"] and "trips" not in endless


def test_blocks_and_edges_are_those_of_the_code(tools, walk):
    function = annotation(tools, walk.profile, "nest")
    blocks = function["blocks"]
    starts = [int(block["offset"], 16) for block in blocks]
    after = {name: walk.at[name] + 2 for name in ("next_column", "next_row")}
    assert starts == [walk.at["nest"], walk.at["row"], walk.at["column"], after["next_column"],
                      after["next_row"], walk.at["leave_nest"], walk.at["cold"]]
    assert [block.get("count") for block in blocks] == [40, 120, 600, 120, 40, 40, None]
    assert [{edge["block"]: edge["count"] for edge in block["successors"]} for block in blocks] == [
        {1: 40}, {2: 120}, {2: 480, 3: 120}, {1: 80, 4: 40}, {6: 0, 5: 40}, {}, {5: 0}]
    assert [(loop["header"], loop.get("parent")) for loop in function["loops"]] == [
        (1, None), (2, 0)]

    ranges = ROUNDS * (ROWS * COLUMNS)
    assert sum(block.get("mean_cycles", 0) * block.get("count", 0) for block in blocks) == \
        approx(6 * ranges, rel=1e-3)
    assert sum(block.get("share", 0) for block in blocks) == approx(1, rel=1e-3)


def test_oldest_entry_of_a_record_does_not_inflate_a_probability(tools):
    taken, around = Entry(0x1010, 0x1020, Type.COND), Entry(0x1030, 0x1000, Type.JUMP)
    recording = running_app()
    recording.sample([around, around, taken, around, taken], times=50)
    [row] = [row for row in view(tools, save(tools, recording), "branches")
             if row["type"] == "conditional"]
    assert (row["count"], row["not_taken"], row["taken_rate"]) == (100, 50, 0.5)


def test_filtered_records_claim_no_probability(tools):
    recording = running_app(Event(filter=Filter.COND))
    recording.sample([Entry(0x1010, 0x1000, Type.COND)] * 3)
    profile = save(tools, recording)
    [row] = view(tools, profile, "branches")
    assert not {"not_taken", "taken_rate"} & set(row)
    assert "branch filter kept only some" in tools.brprof("report", "-i", profile).stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="look-ahead is for x86-64")
def test_sampled_program_shows_the_odds_that_it_was_written_with(tools):
    source = SOURCES / "ratios.c"
    program = compile_c(source, tools.directory / "ratios", "-O1")
    profile = tools.profile_path
    tools.brprof("record", "-o", profile, "--source", "lookahead", "--trace-every", 1, "--",
                 program, 1500)

    def at_line(name, field, words):
        return [row for row in view(tools, profile, name, "--min-count", 100)
                if row[field].get("lines", [{}])[-1].get("line") == line_with(source, words)]

    [decision] = at_line("branches", "from", "/* decision")
    rates = {caller(part): part.get("taken_rate")
             for part in decision["by_caller"] if part["callers"]}
    assert min(rates["never"], 1 - rates["never"]) < 0.01
    assert abs(rates["often"] - rates["never"]) == approx(0.9, abs=0.04)

    [dispatch] = at_line("indirect", "from", "three to one")
    assert {target["to"]["symbol"]: target["target_share"] for target in dispatch["targets"]} == \
        approx({"add": 0.75, "subtract": 0.25}, abs=0.05)

    assert [row["trips"] for row in at_line("loops", "end", "inner loop")] == [approx(7, rel=0.1)]
    assert [row["trips"] for row in at_line("loops", "end", "outer loop")] == [approx(3, rel=0.1)]
