# SPDX-License-Identifier: BSD-2-Clause
"""The commands of docs/optimizing.md, against a running daemon."""

import os
import re
import shutil

import pytest
from harness.optimize.gcov import EMPTY_GCC_PROFILE
from harness.paths import CHECKOUT
from .builds import LLVM, SOURCES
from .service import measure

MANUAL = (CHECKOUT / "docs/optimizing.md").read_text()


def blocks_of(heading):
    section = re.search(rf"^#+ {heading}\n(.*?)^#+ ", MANUAL, re.M | re.S)[1]
    return re.findall(r"```sh\n(.*?)```", section, re.S)


class Site:
    """After each block of commands, what it has built is deployed."""

    def __init__(self, tools, daemon, cgroup):
        self.tools, self.cgroup = tools, cgroup
        daemon.start("--cgroup", cgroup.path, "--source=lookahead", "-F", 999, "--trace-every=1")
        shutil.copy(SOURCES / "server.c", tools.directory)
        tools.write("brprof", f'#!/bin/sh\nexec {tools.brprof_path} "$@" --socket {daemon.socket}\n'
                    ).chmod(0o755)

    def run(self, block):
        path = f"{self.tools.directory}:{LLVM}:{os.environ['PATH']}"
        self.tools.check("sh", "-ec", block, env={"PATH": path})
        return self.tools.directory / re.findall(r"-o ([\w.]+)", block)[-1]

    def serve(self, program):
        assert self.cgroup.start("service", program, 30_000_000).wait().status == 0


@pytest.mark.parametrize("headings", [["BOLT", "The second round"], ["clang"], ["gcc"],
                                      ["Running the tools yourself"]])
def test_reader_gets_from_a_service_to_fewer_taken_branches(tools, daemon, cgroup, headings):
    site = Site(tools, daemon, cgroup)
    first, *rounds = [block for heading in headings for block in blocks_of(heading)]
    program = site.run(first)
    taken, output = measure(tools, program)
    assert rounds
    for block in rounds:
        site.serve(program)
        program = site.run(block)
        fewer, same = measure(tools, program)
        assert same == output
        assert fewer < 0.96 * taken

    if headings == ["gcc"]:
        tools.write("server.afdo", EMPTY_GCC_PROFILE)
        empty = site.run("gcc -O2 -g -fauto-profile=server.afdo server.c -o empty")
        assert fewer < 0.96 * measure(tools, empty)[0]
