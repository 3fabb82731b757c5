# SPDX-License-Identifier: BSD-2-Clause
"""Code that only .debug_frame describes."""

import pytest

from harness.unwind import CUT, FLAGS, SOURCES, paths_to

WHOLE = "spin shifted main _start"


def build(tools, *flags):
    tools.check("cc", *FLAGS, "-g", "-fno-asynchronous-unwind-tables", "-Wl,--gc-sections",
                "-falign-functions=256", SOURCES / "debug_frame.S", SOURCES / "debug_frame.c",
                *flags, "-o", "app")
    return tools.directory / "app"


def paths(tools, program):
    return set(paths_to(tools.record("--source", "stacks", "--", program).json, program))


@pytest.mark.parametrize("flags", [(), ("-Wl,--compress-debug-sections=zstd",)], ids=str)
def test_stacks_are_whole_and_discarded_code_does_not_mislead(tools, flags):
    assert paths(tools, build(tools, *flags)) == {WHOLE}


def test_stripped_program_is_unwound_by_its_debug_file(tools):
    program = build(tools)
    tools.check("objcopy", "--only-keep-debug", "app", "app.debug")
    tools.check("objcopy", "--strip-debug", "--add-gnu-debuglink=app.debug", "app")
    assert paths(tools, program) == {WHOLE}

    (tools.directory / "app.debug").unlink()
    assert all(path.endswith(CUT) for path in paths(tools, program))
