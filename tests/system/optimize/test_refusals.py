# SPDX-License-Identifier: BSD-2-Clause
"""A profile that would be useless is an error with its own words, and leaves no file."""

import os

import pytest
from harness.recording import Entry, running_app
from harness.workloads import output_of
from .builds import LLVM, LOAD_BIAS, build
from .consumers import export, llvm_entries, profgen, refusal, try_export

FORMATS = ["bolt", "llvm", "gcc"]


def replay_calls(tools, app, **mapping):
    recording = app.running(**mapping)
    recording.sample(app.call_and_return("turn", "rare"), times=10)
    tools.replay(recording)


def refusals(tools, binary, formats=FORMATS):
    return [refusal(tools, form, binary) for form in formats]


def test_binary_that_did_not_run_was_not_sampled(tools, app):
    recording = running_app()
    recording.map(0x200000, 0x1000, "/nowhere/other", build_id="ab" * 20)
    recording.sample([Entry(0x200010, 0x200000)], ip=0x200000)
    tools.replay(recording)
    assert all("was not sampled" in text for text in refusals(tools, app.binary))


def test_rebuilt_binary_has_another_build_id(tools, app):
    replay_calls(tools, app, identity="ab" * 20)
    for text in refusals(tools, app.binary):
        assert "build id" in text and "differs from what ran" in text and "ab" * 20 in text


def test_profile_of_stacks_has_no_branches(tools, app):
    tools.record("--source=stacks", "--", app.program, 50)
    assert all("this profile has no branches" in text for text in refusals(tools, app.binary))


def test_binary_that_only_called_others_has_no_branches(tools, app):
    recording = app.running()
    recording.sample([Entry(0x7010, 0x7000)], ip=LOAD_BIAS + app.find("turn"))
    tools.replay(recording)
    assert "only in stacks" in refusal(tools, "bolt", app.binary)


def test_compilers_need_debug_information_which_may_be_in_its_own_file(tools, app):
    replay_calls(tools, app)
    stripped, symbols = tools.directory / "stripped", tools.directory / "debug files"
    symbols.mkdir()
    output_of("objcopy", "--only-keep-debug", app.binary, symbols / "app.debug")
    output_of("strip", "--strip-debug", app.binary, "-o", stripped)
    assert all("needs debug information" in text for text in refusals(tools, stripped, FORMATS[1:]))
    assert "only debug information" in refusal(tools, "llvm", symbols / "app.debug")

    log = try_export(tools, "llvm", stripped, "--symbols", symbols).stderr
    assert f"--debug-binary='{symbols}/app.debug'" in log
    text = profgen(tools, stripped, tools.directory / "exported",
                   f"--debug-binary={symbols}/app.debug")
    assert llvm_entries(text)["rare"] == 10


def test_debug_information_for_other_code_is_not_enough(tools, app):
    extra = tools.write("extra.c", "int unused(void) { return 1; }\n")
    output_of(LLVM / "clang", "-g", "-c", extra, "-o", extra.with_suffix(".o"))
    bare = build(tools.directory / "bare", "clang", "lld", "pie", "-g0",
                 str(extra.with_suffix(".o")))
    replay_calls(tools, bare)
    assert "covers 0% of what ran" in refusal(tools, "gcc", bare.binary)


def test_recording_without_build_ids_is_checked_against_the_code(tools, app):
    replay_calls(tools, app, path="/elsewhere/app", identity="")
    assert "was not seen" in try_export(tools, "llvm", app.binary).stderr
    assert llvm_entries(profgen(tools, app.binary, export(tools, "llvm", app.binary)))["rare"] == 10

    other = build(tools.directory / "other", "clang", "lld", "pie", "-O0")
    assert "from no branch instruction" in refusal(tools, "llvm", other.binary)


def test_binary_must_be_a_linked_elf_file(tools, app):
    replay_calls(tools, app)
    os.mkfifo(tools.directory / "fifo")
    output_of("cc", "-c", tools.write("a.c", "int a;\n"), "-o", tools.directory / "a.o")
    for name, words in [("absent", "No such file"), ("fifo", "not a regular file"),
                        ("a.c", "not an ELF file"), ("a.o", "no executable")]:
        assert words in refusal(tools, "bolt", tools.directory / name)


@pytest.mark.parametrize("arguments, words", [
    (["--format=bolt"], "--binary"),
    (["--format=json", "--binary=app"], "optimizers"),
    (["--format=gcc", "--binary=app", "-o", "app"], "replace the binary"),
])
def test_wrong_usage_is_status_2(tools, arguments, words):
    tools.write("app", "")
    assert words in tools.try_brprof("export", "-i", "any", *arguments).complaint(2)
