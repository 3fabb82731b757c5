# SPDX-License-Identifier: BSD-2-Clause
"""diff on look-ahead's profiles of a real process, in one build and across builds."""

import json
import time

import pytest

from harness.paths import PROGRAMS
from harness.workloads import compile_c

SOURCE = PROGRAMS / "choose.c"
SAMPLING = ("--source", "lookahead", "-F", 1999)
MILLISECONDS = 400


def record(tools, name, program, percent):
    tools.brprof("record", *SAMPLING, "-o", name, "--", program, percent, MILLISECONDS)
    return tools.directory / name


def turns(tools, *arguments):
    """Shares of time are left to the benchmark, as a loaded machine can really move them."""
    changes = json.loads(tools.brprof("diff", "--json", *arguments).stdout)["changes"]
    found = [change for change in changes if change["kind"] == "direction"]
    assert changes[:len(found)] == found
    return found


def check_is_the_subject(changes, matched_by):
    assert [(change["function"], change["matched_by"]) for change in changes] == [
        ("decide", matched_by)]
    assert changes[0]["before"]["percent"] == pytest.approx(90, abs=8)
    assert changes[0]["after"]["percent"] == pytest.approx(50, abs=10)


@pytest.fixture(scope="module")
def choose(programs):
    return compile_c(SOURCE, programs / "choose")


@pytest.fixture(scope="module")
def biased(module_tools, choose):
    return record(module_tools, "biased", choose, 90)


def test_one_build(tools, biased, choose):
    assert turns(tools, biased, record(tools, "again", choose, 90)) == []

    changes = turns(tools, biased, record(tools, "even", choose, 50))
    check_is_the_subject(changes, "code")
    assert "the subject" in SOURCE.read_text().splitlines()[
        changes[0]["from"]["lines"][0]["line"] - 1]


def test_figures_are_weighted_as_the_report_s_are(tools, biased, choose):
    [change] = turns(tools, biased, record(tools, "even", choose, 50))
    report = tools.brprof("report", biased, "--json", "-v", "branches", "-n", 999).stdout
    [rate] = [row["taken_rate"] for row in json.loads(report)["views"]["branches"]["rows"]
              if (row["from"]["file"], row["from"]["offset"]) ==
              (str(choose), change["from"]["offset"])]
    assert change["before"]["percent"] == pytest.approx(100 * rate, abs=0.001)


@pytest.mark.parametrize("flags, matched_by", [
    ("-DMOVED", "code"), ("-DMOVED -DGROWN", "line"), ("-DMOVED -DGROWN -g0", "offset")])
def test_another_build_with_another_name(tools, biased, flags, matched_by):
    program = compile_c(SOURCE, tools.directory / "rebuilt", *flags.split())
    check_is_the_subject(turns(tools, biased, record(tools, "even", program, 50)), matched_by)


def test_lines_added_within_the_function(tools, biased):
    """They put the other `if` on the line that the subject had."""
    first_if = "\t\tif (draw() < 30)\n"
    added = "\t\tfor (int turn = 0; turn < 2; turn++) {\n\t\t\tsink++;\n\t\t}\n"
    source = tools.write("edited.c", SOURCE.read_text().replace(first_if, added + first_if))
    edited = record(tools, "even", compile_c(source, tools.directory / "choose"), 50)
    check_is_the_subject(turns(tools, biased, edited), "line")

    changes = json.loads(tools.brprof("diff", "--json", biased, edited).stdout)["changes"]
    lines = source.read_text().splitlines()
    new = [lines[change["from"]["lines"][0]["line"] - 1] for change in changes
           if change["kind"] == "new" and change["function"] == "decide"]
    assert new and all("turn" in line for line in new)


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_a_condition_that_the_compiler_turned_round_is_no_change(tools, debug):
    profiles, taken = [], []
    for expected in 0, 1:
        program = compile_c(SOURCE, tools.directory / f"expects{expected}", "-O2", debug,
                            f"-DEXPECTED={expected}")
        profiles.append(record(tools, f"{expected}.brprof", program, 90))
        taken.append(tools.export("-i", profiles[-1]).counts("edges"))
    assert taken[0].keys() != taken[1].keys()
    assert turns(tools, *profiles) == []


def test_a_stripped_build_is_not_guessed_at(tools, biased):
    program = compile_c(SOURCE, tools.directory / "choose", "-DGROWN", "-s")
    text = tools.brprof("diff", biased, record(tools, "stripped", program, 50)).stdout
    assert "% of the branches are not compared" in text
    assert "choose@" not in text and "decide" not in text


def test_two_ranges_of_the_history(tools, daemon, choose):
    def run(percent):
        script = f"read go; {choose} {percent} {MILLISECONDS}; echo done; read go"
        shell = tools.start("sh", "-c", script)
        daemon.start("--pid", shell.pid, *SAMPLING)
        shell.tell()
        shell.wait_for_output("done")
        daemon.wait_for_samples(MILLISECONDS)

    run(90)
    daemon.stop()
    middle = f"@{time.time()}"
    run(50)
    ranges = ("--socket", daemon.socket, "--comm", "choose", "--before", f"..{middle}")
    check_is_the_subject(turns(tools, *ranges, "--after", f"{middle}.."), "code")
    assert tools.try_brprof("diff", *ranges, "--after", "9d..8d").status == 1
    assert "share windows" in tools.brprof("diff", *ranges, "--after", "1d..").stderr
    assert tools.brprof("diff", *ranges, "--after", f"{middle}..").stderr == ""
