# SPDX-License-Identifier: BSD-2-Clause
"""The libraries that are slow to load are opened only by the work that needs them."""

import re

import pytest

HEAVY = r"\b(lib(?:capstone|curl|debuginfod|microhttpd|pfm)[\w.-]*\.so\.\d+) "


@pytest.fixture
def broken(tools):
    """An environment in which loading any of them fails."""
    (tools.directory / "libraries").mkdir()
    for name in re.findall(HEAVY, tools.check("/sbin/ldconfig", "--print-cache").stdout):
        tools.write(f"libraries/{name}", "no library")
    return {"LD_LIBRARY_PATH": str(tools.directory / "libraries"), "DEBUGINFOD_URLS": ""}


def test_recording_and_naming_need_none_but_disassembly_says_what_it_lacks(tools, spin, broken):
    tools.brprof("record", "--source", "stacks", "--", spin, "main=100", env=broken)
    profile = ("-i", "profile.brprof")
    assert "in_main" in tools.brprof("report", *profile, "--view", "stacks", env=broken).stdout

    result = tools.try_brprof("annotate", *profile, "count", env=broken)
    assert result.status == 1 and "cannot load libcapstone" in result.stderr


def test_work_that_needs_one_names_it(tools, daemon, broken):
    result = tools.try_brprof("record", "--event", "inst_retired", "--", "true", env=broken)
    assert result.status == 1 and "cannot load libpfm" in result.stderr

    result = tools.try_brprof("fleet", "list", "http://127.0.0.1:1", env=broken)
    assert result.status == 1 and "cannot load libcurl" in result.stderr

    result = tools.run(*daemon.command("--pid", tools.start("cat").pid, "--source", "stacks"),
                       env=broken)
    assert result.status == 1 and "cannot load libmicrohttpd" in result.stderr
