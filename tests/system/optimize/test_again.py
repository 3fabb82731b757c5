# SPDX-License-Identifier: BSD-2-Clause
"""An optimizer's export replaces an earlier one, and nothing else in a build directory."""

from .builds import record


def test_an_export_can_be_written_again_but_not_over_a_source(tools, app):
    record(tools, app.program)
    source = tools.write("main.c", "int main(void) {}\n")
    for kind in "bolt", "llvm", "gcc":
        command = ("export", "-f", kind, "--binary", app.binary, "-i", tools.profile_path, "-o")
        tools.brprof(*command, kind)
        tools.brprof(*command, kind)
        assert "will not replace" in tools.try_brprof(*command, source).complaint()
    assert "same format as llvm" in tools.brprof(*command[:-1], "-f", "llvm-cs", "-o", "cs").stderr
    assert (tools.directory / "cs").read_text() == (tools.directory / "llvm").read_text()
    assert source.read_text() == "int main(void) {}\n"
