# SPDX-License-Identifier: BSD-2-Clause
"""An export's memory follows the size of the profile, and not that of its JSON."""

from collections import Counter

import pytest

from harness.profile import Profile, addresses
from harness.recording import Context, Entry, Recording

PATH = "/nowhere" + "/directory" * 100 + "/app"
BRANCHES = 60000
CALLERS = 20000


def app():
    recording = Recording()
    recording.exec("app")
    recording.map(0x1000, 0x1000000, PATH)
    return recording


def add_callers(recording, count):
    """One loop that runs under so many pairs of callers. Returns how often under each."""
    expected = Counter()
    for caller in range(count):
        callers = (0x800000 + caller * 8, 0x900000)
        expected[callers] = 1 + caller % 2
        recording.sample([Entry(0x1010, 0x1000)] * 2, [Context.USER, 0x1000, *callers],
                         times=expected[callers])
    return expected


@pytest.fixture(scope="module")
def large(module_tools):
    """Very many places, and one edge and one range with very many callers."""
    recording = app()
    for first in range(0x2000, 0x2000 + BRANCHES * 16, 30 * 16):
        recording.sample([Entry(at + 8, at + 16) for at in range(first + 29 * 16, first - 1, -16)])
    add_callers(recording, CALLERS)
    module_tools.brprof("import", "-o", module_tools.profile_path,
                        module_tools.write("perf.data", recording))
    return module_tools.profile_path


def test_json_of_300_mb_is_written_in_64_mb(tools, large):
    output = tools.directory / "out"
    peak = tools.peak_memory("export", "--format", "json", "-i", large, "-o", output)
    size = output.stat().st_size
    output.unlink()
    assert size > 300e6 and peak < 64e6


@pytest.mark.parametrize("name", ["pprof", "folded", "html"])
def test_other_formats_take_less_than_half_of_that_json(tools, large, name):
    assert tools.peak_memory("export", "--format", name, "-i", large, "-o", "out") < 150e6


def test_edge_with_many_callers_is_one_item_in_the_export_and_on_the_socket(tools, daemon):
    recording = app()
    expected = add_callers(recording, 1500)
    daemon.replay(recording)
    with daemon.connect() as client:
        head, *rest = client.stream("GetProfile")
    in_pieces = Profile({**head, "processes": [piece["processes"][0] for piece in rest]})

    for profile in tools.replay(recording), daemon.profile(), in_pieces:
        for kind, times in ("edges", 2), ("ranges", 1):
            [item] = profile.all(kind)
            rows = [(addresses(row["callers"]), row["count"]) for row in item["by_caller"]]
            assert sorted(rows) == [(key, count * times) for key, count in expected.items()]
            assert rows == sorted(rows, key=lambda row: -row[1])
