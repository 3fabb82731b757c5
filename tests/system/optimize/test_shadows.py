# SPDX-License-Identifier: BSD-2-Clause
"""Code that look-ahead's traces cannot reach is neither shown nor exported as never run.

programs/optimize/shadows.c says which of its instructions are hot, and which never run.
"""

import json
import re
from collections import Counter
from types import SimpleNamespace

import pytest
from pytest import approx

from harness.workloads import output_of
from .builds import LLVM, SOURCES, Build
from .consumers import export, perf2bolt, profgen, try_export

SOURCE = SOURCES / "shadows.c"
LOOPS = ["packed", "x87", "system_calls", "long_block", "table"]
HOT = {0x407000 + number for number in range(1, 15)}
COLD = 0xc01d


def marks_of(binary):
    """Each copy of a mark, as its value and its instruction."""
    return [(int(match[1], 16), found) for found in Build(binary, binary).instructions
            if (match := re.fullmatch(r"mov +\$0x(\w+),%r11d", found.text))]


@pytest.fixture(scope="module")
def run(module_tools):
    tools, binary = module_tools, module_tools.directory / "shadows"
    output_of("gcc", "-O2", "-g", "-fno-reorder-blocks-and-partition",
              "-Wl,--build-id,--emit-relocs", SOURCE, "-o", binary)
    profile = tools.record("--source=lookahead", "-F", 4999, "--trace-every=2", "--", binary)
    # With GNU ld, an offset in this file is also the address.
    sampled = {int(stack["frames"][0]["offset"], 16) for stack in profile.all("stacks")
               if stack["frames"] and stack["frames"][0].get("symbol") in [*LOOPS, "callee"]}
    return SimpleNamespace(tools=tools, binary=binary, sampled=sampled)


def annotate(run, function, *options):
    return run.tools.brprof("annotate", function, "-i", run.tools.profile_path, *options).stdout


def annotation(run, function):
    [found] = json.loads(annotate(run, function, "--json", "--all"))["functions"]
    return found


def instructions(function):
    return [each for block in function["blocks"] for each in block["instructions"]]


@pytest.mark.parametrize("name", LOOPS)
def test_annotate_gives_runs_to_all_that_has_samples_and_finds_the_loop(run, name):
    function = annotation(run, name)
    lines = [line for source in function["sources"] for line in source["lines"]]

    assert all(block["count"] and block["share"] for block in function["blocks"]
               if block.get("samples"))
    assert all(each["runs"] for each in instructions(function) + lines if each.get("samples"))
    assert any("inferred" in each for each in instructions(function))
    assert sum(block.get("samples", 0) for block in function["blocks"] if "loop" in block) \
        > 0.9 * function["samples"]


@pytest.mark.parametrize("name, reason, text", [
    ("packed", "unknown_condition", "j"), ("x87", "unknown_condition", "j"),
    ("system_calls", "system_call", "syscall"), ("long_block", "step_limit", "imul")])
def test_annotate_shows_where_traces_end_and_why(run, name, reason, text):
    ends = [each for each in instructions(annotation(run, name))
            if reason in each.get("trace_ends", {})]

    assert max(ends, key=lambda each: each["trace_ends"][reason])["text"].startswith(text)
    for options in (), ("--by-line",):
        assert re.search(r"\^ [\d,]+ traces? ends? here: \w", annotate(run, name, *options))


def test_inferred_figures_are_marked_and_as_much_flows_out_as_in(run):
    function = annotation(run, "packed")
    [block] = [block for block in function["blocks"]
               if block["instructions"][-1].get("trace_ends", {}).get("unknown_condition", 0) > 30]
    branch = block["instructions"][-1]

    assert "taken_rate" in branch["inferred"] and 0.2 < branch["taken_rate"] < 0.8
    assert sum(edge["weighted_count"] for edge in block["successors"]) == approx(
        block["weighted_count"], rel=0.01)
    assert re.search(r"\d%\? .*\? Inferred", annotate(run, "packed"), re.S)


def test_report_lists_the_loops(run):
    report = run.tools.brprof("report", "-i", run.tools.profile_path, "-v", "loops", "--json")
    rows = json.loads(report.stdout)["views"]["loops"]["rows"]

    assert {row["start"]["symbol"] for row in rows} >= set(LOOPS)


@pytest.mark.parametrize("kind, pattern", [("bolt", r"^[Ff] (\w+) (\w+) [1-9]"),
                                           ("llvm", r"^(\w+)-(\w+):[1-9]")])
def test_exported_ranges_cover_all_that_ran_and_not_what_never_did(run, kind, pattern):
    text = export(run.tools, kind, run.binary).read_text()
    covered = {address for start, end in re.findall(pattern, text, re.M)
               for address in range(int(start, 16), int(end, 16) + 1)}
    marks = marks_of(run.binary)

    assert len(run.sampled) > 100 and run.sampled <= covered
    assert {value for value, found in marks if found.address in covered} >= HOT
    assert not any(found.address in covered for value, found in marks
                   if value == COLD and found.function == "packed")


def test_llvm_profgen_gives_the_hot_lines_counts(run):
    text = profgen(run.tools, run.binary, export(run.tools, "llvm", run.binary))
    lines = SOURCE.read_text().splitlines()
    body = re.search(r"^packed:.*\n((?: .*\n)+)", text, re.M)[1]
    start = lines.index("NOINLINE void packed(float limit)")
    counts = Counter()
    for offset, count in re.findall(r"^ (\d+)[.\d]*: (\d+)", body, re.M):
        counts[lines[start + int(offset)].strip()] += int(count)

    assert counts["HOT(1);"] > 0 and counts["HOT(2);"] > 0 and counts["COLD();"] == 0


@pytest.mark.parametrize("version", [19, 22])
def test_bolt_leaves_the_loops_whole(run, version):
    tools = run.tools
    perf2bolt(tools, run.binary, export(tools, "bolt", run.binary), version)
    tools.check(str(LLVM / "llvm-bolt").replace("19", str(version)), run.binary, "-data=app.fdata",
                "-reorder-blocks=ext-tsp", "-split-functions", "-split-all-cold", "-o", "bolted")
    marks = [(value, found.function) for value, found in marks_of(tools.directory / "bolted")]

    assert {value for value, function in marks if ".cold" not in function} >= HOT
    assert not [function for value, function in marks if value in HOT and ".cold" in function]
    assert (COLD, "packed.cold.0") in marks


def test_many_samples_with_few_traces_are_not_enough(tools, run):
    """A settled daemon traces one sample in 32, and a few traces repeat a loop's edges often."""
    samples = run.tools.export().totals["samples"]
    tools.record("--source=lookahead", "-F", 4999, f"--trace-every={min(samples // 50, 1000)}",
                 "--", run.binary)
    log = try_export(tools, "bolt", run.binary).stderr
    assert int(re.search(r"only (\d+) samples have a trace", log)[1]) < 200
