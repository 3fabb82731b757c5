# SPDX-License-Identifier: BSD-2-Clause
"""An optimizer's export replaces an earlier one, and nothing else in a build directory."""

import pytest
from consumers import export
from harness.recording import Context


@pytest.mark.parametrize("kind", ["bolt", "llvm", "llvm-cs", "gcc"])
def test_an_export_can_be_written_again_but_not_over_a_source(tools, app, kind):
    recording = app.running()
    entries = app.call_and_return("turn", "rare")
    recording.sample(entries, [Context.USER, entries[0].target], times=10)
    tools.replay(recording, "--callers", 8)
    first = export(tools, kind, app.binary).read_bytes()
    source = tools.write("main.c", "int main(void) {}\n")
    command = ("export", "--format", kind, "--binary", app.binary, "-i", tools.profile_path, "-o")

    tools.brprof(*command, "exported")
    assert (tools.directory / "exported").read_bytes() == first
    assert "will not replace" in tools.try_brprof(*command, source).complaint()
    assert source.read_text() == "int main(void) {}\n"
