# SPDX-License-Identifier: BSD-2-Clause
"""The Debian package, without installing it. tests/vm/test_package.py installs it."""

import re
import subprocess

import pytest

from harness.builds import run
from harness.paths import CHECKOUT


@pytest.mark.unprivileged
def test_lintian_has_no_error_and_no_warning(package):
    # It takes too long on a busy machine for the patience of `tools`.
    result = subprocess.run(["lintian", "--fail-on", "error,warning", "--display-info", package],
                            capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "hardening" not in result.stdout


@pytest.mark.unprivileged
def test_package_declares_its_version_libraries_and_configuration(package, unpacked):
    version = run(unpacked, "dpkg-deb", "--field", package, "Version")
    assert run(unpacked, "usr/bin/brprof", "--version") == f"brprof {version}"
    assert run(unpacked, "usr/sbin/brprofd", "--version") == f"brprofd {version}"

    depends = run(unpacked, "dpkg-deb", "--field", package, "Depends")
    assert {"libbpf1", "libncursesw6"} <= set(re.findall(r"[\w.+-]+", depends))
    for unlinked in "libcapstone", "libcurl", "libdebuginfod", "libmicrohttpd", "libpfm":
        assert unlinked in depends
    assert run(unpacked, "dpkg-deb", "--info", package, "conffiles") == "/etc/brprof/brprofd.conf\n"


@pytest.fixture
def away(tools, unpacked):
    """Runs the unpacked brprof where the checkout is an empty directory."""
    def brprof(*arguments):
        return tools.check("unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"',
                           CHECKOUT, unpacked / "usr/bin/brprof", *arguments).stdout
    return brprof


def test_unpacked_away_from_the_checkout_it_records_and_reports(away, spin):
    away("record", "--", spin, "main=300")
    assert "in_main" in away("report", "-i", "profile.brprof", "--view", "stacks")
    page = away("export", "--format", "html", "-i", "profile.brprof")
    assert page.lower().startswith("<!doctype html>")
    assert "in_main" in page and "dagre" in page and "Chris Pettitt" in page
