# SPDX-License-Identifier: BSD-2-Clause
"""Production runs a stripped build that a sample profile and BOLT have made."""

import pytest
from .builds import LLVM, build, record
from .consumers import (bolt_entries, export, gcc_call_blocks, llvm_entries, perf2bolt, profgen,
                        refusal)
from .test_ratios import share

LAYOUT = ("-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
          "-split-all-cold")
OUTPUTS = {
    "19": (19, "--enable-bat", "--update-debug-sections"),
    "22": (22, "--enable-bat", "--update-debug-sections"),
    "no-lines": (19, "--enable-bat"),
    "no-table": (19,),
    "not-run": (19, "--enable-bat", "--align-functions=512", "--align-functions-max-bytes=512"),
}


@pytest.fixture(scope="module")
def compiled(module_tools):
    """BOLT's input. Its outputs lie beside it, and their stripped copies have been recorded."""
    tools = module_tools
    plain = build(tools.directory / "plain", "clang", "lld", "pie").binary
    record(tools, plain)
    profgen(tools, plain, export(tools, "llvm", plain))
    binary = build(tools.directory / "compiled", "clang", "lld", "pie",
                   f"-fprofile-sample-use={tools.directory}/app.prof").binary
    record(tools, binary)
    perf2bolt(tools, binary, export(tools, "bolt", binary))

    for name, (version, *flags) in OUTPUTS.items():
        tools.check(f"/usr/lib/llvm-{version}/bin/llvm-bolt", binary, "-data=app.fdata", *LAYOUT,
                    *flags, "-o", binary.with_name(name))
        tools.check(LLVM / "llvm-strip", binary.with_name(name), "-o", f"deployed-{name}")
    record(tools, *(tools.directory / f"deployed-{name}" for name in OUTPUTS if name != "not-run"))
    return binary


@pytest.mark.parametrize("version", [19, 22])
def test_bolt_maps_its_output_back_to_its_input(module_tools, compiled, version):
    output = compiled.with_name(str(version))
    edges = perf2bolt(module_tools, output, export(module_tools, "bolt", output), version)
    assert share(bolt_entries(edges), "rare", "often") == 0.3
    log = module_tools.check(f"/usr/lib/llvm-{version}/bin/llvm-bolt", compiled, "-data=app.fdata",
                             *LAYOUT, "-o", "again")
    assert "have non-empty execution profile" in log.stdout
    assert "stale" not in log.stdout + log.stderr
    module_tools.check("./again", 0)


@pytest.mark.parametrize("version", [19, 22])
def test_compilers_get_lines_from_a_bolt_output(module_tools, compiled, version):
    output = compiled.with_name(str(version))
    entries = llvm_entries(profgen(module_tools, output, export(module_tools, "llvm", output)))
    assert share(entries, "rare", "often") == 0.3
    assert share(entries, "low", "high") == 0.45
    assert share(gcc_call_blocks(module_tools, export(module_tools, "gcc", output)),
                 "low", "high") == 0.45


@pytest.mark.parametrize("form, name, words", [
    ("bolt", "no-table", "cannot be mapped back, as it has no address translation table"),
    ("llvm", "no-lines", "cannot be mapped back to source lines"),
    ("gcc", "no-lines", "--update-debug-sections"),
    ("bolt", "not-run", "two BOLT outputs of one input"),
    ("bolt", "../deployed-19", "give it unstripped"),
    ("bolt", "app", "a BOLT output of it ran"),
])
def test_what_cannot_be_mapped_back_is_named(module_tools, compiled, form, name, words):
    assert words in refusal(module_tools, form, compiled.parent / name)
