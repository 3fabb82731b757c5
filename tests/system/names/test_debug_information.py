# SPDX-License-Identifier: BSD-2-Clause
"""Lines and inlined calls are right however a build discards, folds, packs or splits its DWARF."""

import itertools
import os
import re
import shutil

import pytest

from harness.names import LOAD_ADDRESS, Probe, file_offset
from harness.recording import Entry, Recording
from harness.workloads import build_id
from .debug_builds import (COMPILERS, LINKERS, PACKINGS, Builder, frames_of, move_to_symbols,
                           own_functions, own_instructions, remove_split_files)

BESIDE, IN_SYMBOLS = "beside", "in-symbols"
EVERY_CASE = [(compiler, linker, packing, where) for compiler, linker, packing, where
              in itertools.product(COMPILERS, LINKERS, PACKINGS, (BESIDE, IN_SYMBOLS))
              if not {compiler, linker} & set(PACKINGS[packing].lacking)]
SOME_CASES = [
    ("gcc", "bfd", "gc-sections", BESIDE), ("gcc", "gold", "icf-4", BESIDE),
    ("gcc", "mold", "icf", BESIDE), ("clang", "lld", "icf", IN_SYMBOLS),
    ("gcc", "bfd", "zstd", IN_SYMBOLS), ("gcc", "mold", "split-4", IN_SYMBOLS),
    ("clang", "bfd", "split-single", BESIDE), ("gcc", "lld", "split-types", BESIDE),
    ("gcc", "bfd", "package-4", BESIDE), ("clang", "mold", "package-5", IN_SYMBOLS),
    ("gcc", "bfd", "dwz-4", IN_SYMBOLS), ("gcc", "lld", "dwz-5", BESIDE),
]


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    return Builder(tmp_path_factory.mktemp("units"))


class Built:
    """A program, and a profile with a sample at each of its instructions."""

    def __init__(self, tools, builder, compiler, linker, packing, where=BESIDE):
        self.tools, self.directory = tools, tools.directory / "build"
        self.program = builder.build(self.directory, compiler, linker, PACKINGS[packing])
        self.functions = own_functions(self.program)
        self.addresses = own_instructions(self.program)
        for step in PACKINGS[packing].steps:
            step(self.directory)
        self.options = ()
        if where == IN_SYMBOLS:
            move_to_symbols(self.directory)
            self.options = ("--symbols", self.directory / "symbols")

    def places(self):
        return Probe(self.tools, self.program, self.addresses).places("--lines", *self.options)

    def export(self, form):
        """From a profile in which a loop of in_one_piece ran."""
        offsets = file_offset(self.program)
        code = [LOAD_ADDRESS + offsets[address] for address in self.addresses
                if address in self.functions["in_one_piece"]]
        recording = Recording()
        recording.map(LOAD_ADDRESS, self.program.stat().st_size, str(self.program),
                      build_id=build_id(self.program))
        recording.sample([Entry(code[-1], code[0])] * 4, ip=code[0], times=20)
        self.tools.replay(recording)
        return self.tools.try_brprof("export", "--format", form, "--binary", self.program, "-i",
                                     self.tools.profile_path, "-o", form, *self.options)


def symbol_of(place):
    return place.get("linkage_name", place["symbol"])


@pytest.mark.parametrize("case", EVERY_CASE if os.environ.get("BRPROF_THOROUGH") else SOME_CASES,
                         ids=" ".join)
def test_every_instruction_has_the_lines_of_its_symbol_and_the_exports_work(tools, builder, case):
    built, expected = Built(tools, builder, *case), builder.expected(case[0])
    places = built.places()
    assert len(places) > 300

    for address, place in places.items():
        symbol = symbol_of(place)
        assert frames_of(place) == expected[symbol, address - built.functions[symbol].start], symbol
        outermost = place["lines"][-1]["function"]
        assert outermost.partition("<")[0] in place["symbol"] or symbol == "second_name"
        assert not place.get("folded") or "merged_by_gcc" in symbol or "icf" in case[2]

    assert [built.export(form).status for form in ("gcc", "llvm")] == [0, 0]
    assert b"mix_often" in (tools.directory / "gcc").read_bytes()


def folded_groups(places):
    return {frozenset(name.partition("(")[0].removeprefix("unsigned long ")
                      for name in (place["symbol"], *place.get("folded_with", [])))
            for place in places.values() if place.get("folded")}


BY_GCC = {"merged_by_gcc", "merged_by_gcc_as_well"}
BY_LINKER = [{"twin", "twin_with_the_longer_name"}, {"local_twin", "local_twin_that_is_first"},
             {"far_twin", "twin_of_far"}, {"twin_instance<Left>", "twin_instance<Right>"}]


@pytest.mark.parametrize("linker, packing, groups", [
    ("bfd", "plain", [BY_GCC]), ("lld", "icf", [BY_GCC, *BY_LINKER])])
def test_folded_code_says_so_and_aliases_and_shared_inline_functions_do_not(tools, builder, linker,
                                                                            packing, groups):
    places = Built(tools, builder, "gcc", linker, packing).places()
    assert folded_groups(places) == set(map(frozenset, groups))


@pytest.mark.parametrize("linker", ["gold", "mold"])
def test_code_is_known_to_be_folded_even_if_the_linker_drops_other_symbols(tools, builder, linker):
    found = folded_groups(Built(tools, builder, "gcc", linker, "icf").places())
    assert all(any(names <= group for names in found) for group in BY_LINKER)
    assert len(found) == len(BY_LINKER) + 1


def test_report_and_folded_stacks_name_folded_code_after_its_lines(tools, builder):
    """lld keeps the DWARF of the function that came first, and the shorter name is recorded."""
    built = Built(tools, builder, "clang", "lld", "icf")
    start = LOAD_ADDRESS + file_offset(built.program)[built.functions["_Z4twinm"].start]
    recording = Recording()
    recording.map(LOAD_ADDRESS, built.program.stat().st_size, str(built.program),
                  build_id=build_id(built.program))
    recording.sample([Entry(start + 3, start)], ip=start)
    assert tools.replay(recording).all("stacks")[0]["frames"][0]["symbol"].startswith("twin(")

    report = tools.brprof("report", "--view", "branches", "-i", tools.profile_path).stdout
    assert re.search(r"twin_with_the_longer_name \[folded\]\+0x3 ", report)
    assert "twin_with_the_longer_name(unsigned long) [folded]" in tools.brprof(
        "export", "--format", "folded", "--lines", "-i", tools.profile_path).stdout


@pytest.mark.parametrize("packing, part",
                         [("split-5", "plain.dwo"), ("dwz-4", ".dwz/shared.debug")])
def test_part_from_another_build_is_not_used_and_the_missing_one_is_named(tools, builder, packing,
                                                                          part):
    built = Built(tools, builder, "gcc", "bfd", packing)
    other = builder.build(tools.directory / "other", "clang", "bfd", PACKINGS[packing]).parent
    for step in PACKINGS[packing].steps:
        step(other)
    shutil.copy(other / part, built.directory / part)

    names = {frame.get("function") for address, place in built.places().items()
             for frame in place.get("lines", []) if address in built.functions["in_one_piece"]}
    assert None in names and names <= {None, "mix"}
    assert part in tools.brprof("export", "--format", "json", "--lines", "-i",
                                tools.profile_path).stderr
    refusal = built.export("gcc")
    assert refusal.status == 1 and part in refusal.stderr and "-g" not in refusal.stderr.split()


def test_split_files_are_found_where_the_compiler_wrote_them(tools):
    (tools.directory / "objects").mkdir()
    (tools.directory / "bin").mkdir()
    tools.write("unit.c", """static inline int twice(int x) { return *(volatile int *)&x * 2; }
                             int main(int argc, char **argv) { return twice(argc); }""")
    tools.check("gcc", "-O2", "-g", "-gsplit-dwarf", "-c", "unit.c", "-o", "objects/unit.o")
    tools.check("gcc", "objects/unit.o", "-Wl,--build-id", "-o", "bin/app")
    program = tools.directory / "bin/app"
    probe = Probe(tools, program, own_instructions(program))

    def inlined():
        return {place["lines"][0].get("function") for place in probe.places("--lines").values()}

    assert inlined() == {"twice", "main"}
    remove_split_files(tools.directory / "objects")
    assert inlined() == {None}
