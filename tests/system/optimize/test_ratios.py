# SPDX-License-Identifier: BSD-2-Clause
"""The real tools take our files, and find in them the ratios that ratios.c has."""

import itertools
import re

import pytest
from .builds import COMPILERS, KINDS, LLVM, SOURCES, build, record
from .consumers import (bolt_entries, export, gcc_call_blocks, gcc_dump, llvm_call_lines,
                        llvm_entries, perf2bolt, profgen, try_export)

LINKS = list(itertools.product(["bfd", "lld"], KINDS))
everywhere = pytest.mark.parametrize("linker, kind", LINKS)


@pytest.fixture(scope="module")
def builds(module_tools):
    """All are in one profile, and each export must pick its own."""
    made = {way: build(module_tools.directory / "-".join(way), *way)
            for way in itertools.product(COMPILERS, ["bfd", "lld"], KINDS)}
    record(module_tools, *(one.program for one in made.values()))
    return made


def share(counts, name, other):
    assert counts[name] + counts[other] > 500
    return pytest.approx(counts[name] / (counts[name] + counts[other]), abs=0.05)


def assert_direct_calls(counts):
    assert share(counts, "rare", "often") == 0.3
    assert share(counts, "low", "high") == (0.1 + 0.8) / 2
    assert counts["never"] == 0


def assert_entries(counts):
    assert_direct_calls(counts)
    assert share(counts, "quarter", "three_quarters") == 0.25
    assert share(counts, "turn", "pick") == 1 / 3


@everywhere
@pytest.mark.parametrize("version", [19, 22])
def test_bolt_counts_calls_branches_and_fall_throughs(module_tools, builds, linker, kind, version):
    app = builds["clang", linker, kind]
    edges = perf2bolt(module_tools, app.binary, export(module_tools, "bolt", app.binary), version)
    assert_entries(bolt_entries(edges))

    branch = app.find("turn", r"^j(?!mp)") - app.find("turn")
    ways = sorted(edge.count for edge in edges
                  if (edge.source, edge.source_offset) == ("turn", branch))
    assert share(dict(enumerate(ways)), 0, 1) == 0.3


@pytest.mark.parametrize("version", [19, 22])
def test_bolt_counts_the_edge_from_a_call_to_the_block_after_it(module_tools, builds, version):
    app = builds["clang", "bfd", "pie"]
    edges = perf2bolt(module_tools, app.binary, export(module_tools, "bolt", app.binary), version)
    call, after = (app.find("pick", "call.*<high>", after=n) - app.find("pick") for n in (0, 1))
    counts = {edge.target: edge.count for edge in edges
              if (edge.source, edge.source_offset) == ("pick", call)
              and edge.target_offset in (0, after)}
    assert counts["pick"] == pytest.approx(counts["high"], rel=0.1)


@everywhere
@pytest.mark.parametrize("compiler", ["clang", "probes"])
def test_llvm_profgen_counts_entries_and_lines(module_tools, builds, compiler, linker, kind):
    binary = builds[compiler, linker, kind].binary
    text = profgen(module_tools, binary, export(module_tools, "llvm", binary))
    assert ("!CFGChecksum" in text) == (compiler == "probes")
    assert_entries(llvm_entries(text))
    assert_direct_calls(llvm_call_lines(text))


@pytest.mark.parametrize("compiler", ["clang", "probes"])
def test_clang_weighs_its_branches_by_the_profile(module_tools, builds, compiler):
    binary = builds[compiler, "lld", "pie"].binary
    profgen(module_tools, binary, export(module_tools, "llvm", binary))
    code = module_tools.check(*COMPILERS[compiler], "-O2", "-fprofile-sample-use=app.prof", "-S",
                              "-emit-llvm", SOURCES / "ratios.c", "-o", "-").stdout
    node = re.search(r"define [^\n]*@turn\(.*?br i1 [^\n]*!prof (!\d+)", code, re.S)[1]
    weights = re.search(rf'^{node} = !{{!"branch_weights", i32 (\d+), i32 (\d+)', code, re.M)
    assert share({"rare": int(weights[1]), "often": int(weights[2])}, "rare", "often") == 0.3


@everywhere
@pytest.mark.parametrize("compiler", ["gcc-4", "gcc-5"])
def test_gcc_counts_blocks_and_indirect_calls(module_tools, builds, compiler, linker, kind):
    exported = export(module_tools, "gcc", builds[compiler, linker, kind].binary)
    assert_direct_calls(gcc_call_blocks(module_tools, exported))
    target, chance = re.search(r"direct call .* => (\w+)/\d+, prob ([\d.]+)",
                               gcc_dump(module_tools, exported, "ipa-profile_estimate")).groups()
    assert (target, float(chance)) == ("three_quarters", pytest.approx(0.75, abs=0.05))


def test_summary_says_what_was_used_and_its_next_commands_work(module_tools, builds):
    binary = builds["clang", "bfd", "pie"].binary
    for form, product in ("bolt", f"{binary}.bolt"), ("llvm", "exported.prof"):
        log = try_export(module_tools, form, binary).stderr
        assert re.search(r"used [\d,]+ samples with [\d,]+ looked-ahead branches", log)
        assert re.search(r"cover \d+ of its [\d,]+ bytes of code .* in \d+ functions", log)
        assert "enough" in log
        for command in re.findall(r"(?:next|then): (.*[^.\n])$", log, re.M):
            module_tools.check("sh", "-c", f"PATH={LLVM}:$PATH; {command}")
        assert (module_tools.directory / product).stat().st_size
