# SPDX-License-Identifier: BSD-2-Clause
"""`annotate`: finding the function and its source, and doing without either."""

import json
import os
import re

import pytest

from harness.recording import Context
from harness.users import ALICE
from harness.workloads import file_offsets
from .subjects import BASE, Walk, annotation, line_with, link, running, save

OVERLOADS = """
namespace shapes {
struct Box { int area() const; };
int Box::area() const { return 1; }
int area(int side) { return side; }
template <class T> T largest(T a) { return a; }
template int largest(int);
}
"""


def annotated(tools, walk, *arguments):
    return tools.brprof("annotate", "-i", walk.profile, *arguments).stdout


def test_source_stands_beside_its_instructions_and_their_figures(tools, walk):
    line = line_with(walk.source, "inner loop")
    listing = annotated(tools, walk, "nest")
    assert re.search(r"loop of 5.0 trips\n +[\d.]+% +600 +[\d.]+ +80 +\+0x4 +\| \| inc edx",
                     listing)
    assert re.search(rf"\| \| jl \+0x4 +80.0% +0.0% +walk.s:{line} +jl +column +# inner", listing)
    assert re.search(r"js \+0x\w+ +0.0%", listing)
    assert listing == annotated(tools, walk), "the hottest function is the default"

    assert re.search(r"call rax.*\n.* 75.0% to add\n.* 25.0% to subtract\n",
                     annotated(tools, walk, "main"))
    assert re.search(rf"600 +80.0% +0.0% +{line} +jl +column", annotated(tools, walk, "--by-line"))
    assert re.search(rf"walk.s:{line} +jl +column.*\n.*jl \+0x4",
                     annotated(tools, walk, "--width", 80))


def test_code_that_did_not_run_is_folded_unless_asked_for(tools, walk):
    assert "21 instructions that were not seen" in annotated(tools, walk, "nest")
    assert annotated(tools, walk, "nest", "--all").count(" nop") == 20


def test_it_works_without_source_and_without_the_binary(tools):
    walk = Walk(tools)
    (tools.directory / "moved").mkdir()
    walk.source.rename(tools.directory / "moved/walk.s")
    listing = annotated(tools, walk, "nest")
    assert "walk.s was not found" in listing and re.search(r"jl \+0x4 +80.0%.*walk.s:", listing)
    assert "# inner loop" in annotated(tools, walk, "nest", "--source-dir", "moved")
    assert "# inner" not in annotated(tools, walk, "nest", "--source-dir", "moved", "--no-source")

    tools.check("strip", "-g", walk.program)
    listing = annotated(tools, walk, "nest", "--by-line")
    assert "no debug information" in listing and re.search(r"jl \+0x4 +80.0%", listing)

    walk.program.rename(tools.directory / "moved/walk")
    listing = annotated(tools, walk, "nest")
    assert "binary was not found" in listing and "loop of 5.0 trips" in listing
    assert re.search(r"\(conditional\) \+0x4 +80.0%", listing)
    assert "inc edx" in annotated(tools, walk, "nest", "--symbols", "moved")


def test_source_that_changed_is_flagged_and_stays_text(tools):
    walk = Walk(tools)
    walk.source.write_bytes(b"\x1b[2J\xff\t</script>" * 5000 + b"\r\n\x07bell" * 100)
    os.utime(walk.source, (0, walk.program.stat().st_mtime + 5))
    listing = annotated(tools, walk, "nest")
    assert "newer than the binary" in listing and r"\x07bell" in listing
    assert listing.replace("\n", "").isprintable()


@pytest.mark.parametrize("kind, words", [
    ("fifo", "not a regular file"), ("device", "not a regular file"), ("huge", "over 16 MiB"),
    ("binary", "not text"), ("private", "private to another user")])
def test_source_is_read_only_from_regular_files_that_the_binary_may_name(tools, kind, words):
    walk = Walk(tools)
    if kind in ("fifo", "device"):
        walk.source.unlink()
    if kind == "fifo":
        os.mkfifo(walk.source)
    elif kind == "device":
        walk.source.symlink_to("/dev/zero")
    elif kind == "private":
        walk.source.chmod(0o600)
        os.chown(walk.program, ALICE.uid, ALICE.gid)
    else:
        os.truncate(walk.source, 2**24 + 1 if kind == "huge" else 2**16)

    for output in (annotated(tools, walk, "nest"),
                   tools.brprof("export", "--format", "html", "-i", walk.profile).stdout):
        assert words in output and "# inner loop" not in output


def test_unknown_function_gets_the_nearest_names(tools, walk):
    for typed, nearest in ("decdie", "decide"), ("NEST", "nest"), ("tract", "subtract"):
        assert tools.try_brprof("annotate", typed, "-i", walk.profile).complaint().endswith(
            f"no function '{typed}' was sampled; nearest: {nearest}")
    assert "--binary" in tools.try_brprof("annotate", "--binary", "x", "-i",
                                          walk.profile).complaint()
    assert "'main'" in tools.try_brprof("annotate", "nest", "main", "-i", walk.profile).complaint(2)


def test_dotted_names_and_operators_are_found(tools):
    names = {"Next": "example.org/parser.(*Lexer).Next", "work": "main.work",
             "Box::operator()": "_ZN3BoxclEi", "split": "split.part.0"}
    source = "".join(f'void f{i}(void) __asm__("\\"{symbol}\\""); void f{i}(void) {{}}\n'
                     for i, symbol in enumerate(names.values())) + "int main(void) {}\n"
    program = link(tools.write("dots.c", source), tools.directory / "dots", compiler="cc")
    recording = running(program)
    for symbol in names.values():
        recording.sample([], [Context.USER, BASE + file_offsets(program, re.escape(symbol)).start])
    profile = save(tools, recording)
    for typed in names:
        assert typed in tools.brprof("annotate", typed, "-i", profile).stdout
    assert "no function" in tools.try_brprof("annotate", "example", "-i", profile).complaint()


def test_function_is_found_without_its_scope_and_parameters(tools):
    program = link(tools.write("shapes.cc", OVERLOADS), tools.directory / "shapes", compiler="c++")
    tools.check("objcopy", "--localize-symbol=_ZN6shapes7largestIiEET_S1_", program)
    recording = running(program)
    for times, name in enumerate(["_ZN6shapes7largestIiEET_S1_", "_ZN6shapes4areaEi",
                                  "_ZNK6shapes3Box4areaEv"], 1):
        recording.sample([], [Context.USER, BASE + file_offsets(program, name).start], times=times)
    profile = save(tools, recording)

    for typed, found in {"Box::area": "shapes::Box::area() const", "shapes::area(int)":
                         "shapes::area(int)", "_ZN6shapes4areaEi": "shapes::area(int)",
                         "largest": "int shapes::largest<int>(int)"}.items():
        assert annotation(tools, profile, typed)["function"] == found
    both = json.loads(tools.brprof("annotate", "area", "--json", "-i", profile).stdout)["functions"]
    assert [function["samples"] for function in both] == [3, 2]
    assert re.search(r" shapes::Box::area\n.* shapes::area\n.* shapes::largest<int>\n",
                     tools.brprof("report", "-v", "stacks", "-i", profile).stdout)
