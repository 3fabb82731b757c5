# SPDX-License-Identifier: BSD-2-Clause
"""Programs with planted problems, each beside a harmless twin. bench/advise.py judges the costs."""

import json
import re

import pytest
from pytest import approx

from harness.planted import PROBLEMS, SOURCES, build_planted, build_scattered
from harness.waiting import wait_for

# Each loop runs for so long, by its own CPU clock, and so gets some 500 samples on any machine.
MILLISECONDS = 130
SAMPLING = ("--source", "lookahead", "--frequency", "3999")

# A loop has 4% of the time, so this is a twentieth of one loop.
MIN_PERCENT = "0.2"

# These wait for memory, beside a tiny function and a branch that cost next to nothing.
WAITING_TWINS = ("waiting_call_twin", "waiting_load_twin")


def advise(tools, *options):
    return json.loads(tools.brprof("advise", "--json", *options).stdout)


def record(tools, *command):
    tools.brprof("record", *SAMPLING, "-o", tools.profile_path, "--", *command)
    return tools.profile_path


def in_code(advice):
    return [finding for finding in advice["findings"] if finding["kind"] != "layout"]


@pytest.fixture(scope="module")
def profile(module_tools):
    loops = [name for problem in PROBLEMS for name in (problem.name, problem.twin)]
    return record(module_tools, build_planted(module_tools.directory),
                  *(f"{name}={MILLISECONDS}" for name in (*loops, *WAITING_TWINS)))


@pytest.fixture(scope="module")
def advice(module_tools, profile):
    return advise(module_tools, profile, "--min-percent", MIN_PERCENT, "--limit", "100")


@pytest.fixture(scope="module")
def found(advice):
    return {finding["function"]: finding for finding in in_code(advice)}


def test_every_problem_is_found_once_at_its_line_and_no_twin_is(advice):
    assert sorted((finding["function"], finding["kind"], finding["at"]["lines"][0]["line"])
                  for finding in in_code(advice)) == sorted(
        (problem.name, problem.kind, problem.line) for problem in PROBLEMS)


def test_findings_come_costliest_first_with_their_source(advice):
    costs = [finding["cost"] for finding in advice["findings"]]
    assert costs == sorted(costs, reverse=True) and sum(costs) < 1

    lines = (SOURCES / "planted.c").read_text().splitlines()
    for finding in in_code(advice):
        assert finding["source_line"] == lines[finding["at"]["lines"][0]["line"] - 1].strip()


def test_the_evidence_is_what_the_data_implies(advice, found):
    assert advice["mispredictions"] == "estimated"
    for name, rate in ("branch", 1 / 2), ("rare_branch", 1 / 8), ("target", 3 / 4), \
            ("dispatch", 7 / 8):
        assert found[name]["misprediction_rate"] == approx(rate, abs=0.05)
        assert "misprediction_rate" in found[name]["estimated"]
        assert "estimated" in found[name]["evidence"]

    assert (found["target"]["targets"], found["dispatch"]["targets"]) == (4, 8)
    assert found["short_loop"]["trips"] == approx(2.5, abs=0.2)
    assert found["one_target"]["target_share"] == 1
    assert [found[name]["callee"]["symbol"] for name in ("one_target", "tiny_call", "plt_call")] \
        == ["tiny", "tiny", "library_tiny"]


def test_the_text_has_the_same_findings_and_counts_the_rest(module_tools, profile, advice):
    text = module_tools.brprof("advise", profile, "--min-percent", MIN_PERCENT, "-n", "4").stdout
    costs = [float(cost) / 100 for cost in re.findall(r"^ *([\d.]+)%  [A-Z]", text, re.M)]

    assert costs == approx([finding["cost"] for finding in advice["findings"][:4]], rel=0.06)
    assert f"--limit' shows {len(advice['findings']) - 4} more" in text
    assert text.count("Try: ") == 4


def test_the_daemon_finds_a_problem_without_reading_the_binary(tools, daemon):
    program = tools.start(build_planted(tools.directory), "branch=600000")
    daemon.start(*SAMPLING, "--pid", program.pid)

    def named():
        return [finding for finding in in_code(daemon.call("Advise"))
                if finding["function"] == "branch"]

    wait_for(named, "a finding")
    finding, = named()
    assert finding["kind"] == "unpredictable_branch" and "lines" not in finding["at"]


def test_a_sound_program_has_nothing_worth_changing(tools):
    program = build_scattered(tools.directory / "sound", False)
    profile = record(tools, program, "300")

    assert advise(tools, profile)["findings"] == []
    assert tools.brprof("advise", profile).stdout.startswith("Nothing worth changing:")


@pytest.mark.parametrize("flags, optimizable, obstacle", [
    (["-Wl,--emit-relocs"], True, None), ([], True, "--emit-relocs"), (["-s"], False, "strip")])
def test_a_poor_layout_is_found_with_what_stands_in_the_way(tools, flags, optimizable, obstacle):
    program = build_scattered(tools.directory / "misled", True, *flags)
    layout, = advise(tools, record(tools, program, "150"))["findings"]

    # A round takes 60 checks, 4 calls, 4 returns and the loop's branch.
    assert (layout["kind"], layout["at"]["file"]) == ("layout", str(program))
    assert layout["taken_saved"] == approx(60 / 69, abs=0.02)
    assert layout["optimizable"] == optimizable
    assert obstacle in layout["advice"] if obstacle else "obstacle" not in layout
