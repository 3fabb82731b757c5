# SPDX-License-Identifier: BSD-2-Clause
"""A library that is mapped from inside a zip file is a binary like any other."""

import pytest

from harness.archives import write_zip
from harness.names import PROGRAMS, file_offset, functions, record
from harness.workloads import build_id, compile_c

NAMES = ("first", "second")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    directory = tmp_path_factory.mktemp("members")
    for name in NAMES:
        compile_c(PROGRAMS / "member.c", directory / name, "-O2", "-fomit-frame-pointer", "-shared",
                  "-fPIC", "-nostdlib", f"-DNAME={name}")
    compile_c(PROGRAMS / "member_host.c", directory / "host")
    return directory


def command_for(archive, built, **how):
    starts = write_zip(archive, {f"lib/{name}.so": (built / name).read_bytes() for name in NAMES},
                       **how)
    entries = [starts[f"lib/{name}.so"]
               + file_offset(built / name)[functions(built / name)["enter"].start]
               for name in NAMES]
    return [built / "host", archive, *entries]


def member_stacks(profile, name):
    stacks = [stack for stack in profile.all("stacks") if stack["frames"][0].get("symbol") == name]
    assert stacks
    return stacks


@pytest.mark.parametrize("kind", ["plain", "zip64 after a launcher"])
def test_each_member_has_its_own_path_build_id_offsets_names_and_lines(tools, built, kind):
    archive = tools.directory / "app.zip"
    how = {} if kind == "plain" else {"zip64": True, "prefix": (built / "host").read_bytes()}
    record(tools, *command_for(archive, built, **how))
    profile = tools.export("--lines")

    for name in NAMES:
        offsets = {file_offset(built / name)[at] for at in functions(built / name)[name]}
        leaves = [stack["frames"][0] for stack in member_stacks(profile, name)]
        assert {(leaf["file"], leaf["build_id"]) for leaf in leaves} == {
            (f"{archive}!/lib/{name}.so", build_id(built / name))}
        assert {int(leaf["offset"], 16) for leaf in leaves} <= offsets
        assert "inlined_loop" in {leaf["lines"][0]["function"] for leaf in leaves}

    archive.rename(tools.directory / "moved")
    later = tools.export("--lines", "--symbols", tools.directory / "moved")
    assert all("lines" in stack["frames"][0] for stack in member_stacks(later, "second"))


def test_stacks_go_through_every_member_of_an_imported_recording(tools, built):
    tools.check("perf", "record", "--no-buildid-cache", "--no-bpf-event", "-e", "cpu-clock:u", "-F",
                499, "--call-graph", "dwarf", "-o", "perf.data",
                *command_for(tools.directory / "app.zip", built))
    profile = tools.replay(tools.directory / "perf.data")
    for name in NAMES:
        assert {(*(frame["symbol"] for frame in stack["frames"][:3]), stack.get("truncated"))
                for stack in member_stacks(profile, name)} == {(name, "enter", "main", None)}
