# SPDX-License-Identifier: BSD-2-Clause
"""The uploader is a program of its own, and the daemon has no HTTP client."""

import shutil
from pathlib import Path

import pytest

from harness.fleet.rig import QUICK, small_recording, uploads, wait_until

NOWHERE = "http://127.0.0.1:1"


def test_daemon_has_no_libcurl(daemon, tools):
    assert b"curl_easy_perform" in tools.brprofd_path.with_name("brprofd-upload").read_bytes()
    assert b"curl_easy_perform" not in tools.brprofd_path.read_bytes()
    daemon.start("--pid", tools.start("cat").pid, "--source", "stacks")
    assert "libcurl" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()


def test_missing_uploader_is_named_and_the_windows_wait(daemon, tools):
    alone = shutil.copy(tools.brprofd_path, tools.directory)
    _, *options = daemon.command("--replay", tools.write("perf.data", small_recording()),
                                 "--url", NOWHERE, *QUICK)
    daemon.adopt(tools.start(alone, *options))
    wait_until(daemon, failed_uploads=1, backlog_windows=1)
    assert f"cannot run {tools.directory}/brprofd-upload" in uploads(daemon)["error"]


def test_uploader_refuses_a_daemon_of_another_version(tools):
    result = tools.run(tools.brprofd_path.with_name("brprofd-upload"), "0.0.1")
    assert result.status == 1 and "restart the daemon" in result.stderr


@pytest.mark.parametrize("url, valid", [
    ("HTTPS://db.example", True), ("http://[::1]:8123/a/b?database=x", True),
    ("http://db:65535/", True), ("http://db:65536/", False), ("http://db:80x", False),
    ("http://", False), ("http://:8123", False), ("http://a b", False), ("http://[::1", False)])
def test_daemon_checks_the_url_without_libcurl(daemon, tools, url, valid):
    result = tools.run(*daemon.command("--replay", "missing.data", "--url", url))
    assert ("missing.data" if valid else "expected a URL") in result.stderr
