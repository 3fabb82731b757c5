# SPDX-License-Identifier: BSD-2-Clause
"""A reload holds up nothing, and never falls back to the defaults."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness.users import ALICE, User
from harness.varlink import request
from harness.waiting import wait_for

# The daemon gets an /etc of its own, and no name service cache.
PRIVATE = ("unshare", "--mount", "sh", "-c",
           'mount -t tmpfs none /run && mount --bind "$0" /etc && exec "$@"')


@pytest.fixture
def etc(tools):
    (tools.directory / "etc" / "brprof").mkdir(parents=True)
    tools.write("etc/nsswitch.conf", "group: files\n")
    tools.write("etc/group", "")
    tools.write("etc/brprof/brprofd.conf", "[sampling]\nfrequency = 77\n")
    return tools.directory / "etc"


@pytest.fixture
def command(daemon, tools, spin, etc):
    """It reads the default configuration."""
    if "/etc/brprof/brprofd.conf" not in tools.check(tools.brprofd_path, "--help").stdout.replace(
            ")", " ").split():
        pytest.skip("this build reads its configuration from elsewhere than /etc")
    words = daemon.command("--pid", tools.start(spin, "wait").pid, "--source", "stacks")
    return [*PRIVATE, etc, *(word for word in words if word not in ("--config", daemon.config))]


def hang_up(daemon):
    """Returns once the daemon has taken the signal."""
    daemon.process.signal(signal.SIGHUP)
    status = Path(f"/proc/{daemon.process.pid}/status")
    wait_for(lambda: not int(re.search(r"ShdPnd:\s(\w+)", status.read_text())[1], 16) & 1, "SIGHUP")


@pytest.mark.parametrize("name", ["group", "brprof/brprofd.conf"])
def test_daemon_serves_while_a_read_hangs_and_the_next_reload_works(daemon, tools, etc, command,
                                                                    name):
    daemon.adopt(tools.start(*command))
    (etc / name).unlink()
    os.mkfifo(etc / name)
    hang_up(daemon)
    assert daemon.status()["frequency"] == 77
    assert "reloaded" not in daemon.process.stderr

    tools.write("next", "").replace(etc / name)
    tools.write("etc/group", f"brprof:x:{ALICE.gid}:\n")
    tools.write("etc/brprof/brprofd.conf", "[sampling]\nfrequency = 88\n")
    hang_up(daemon)
    daemon.process.wait_for_output("reloaded")
    assert daemon.status()["frequency"] == 88
    for user, allowed in (ALICE, True), (User(ALICE.uid, ALICE.gid + 1), False):
        with daemon.connect(user) as client:
            assert ("error" not in client.exchange(request("Pause", duration="0"))) == allowed


def test_settings_stay_when_their_file_is_gone(daemon, tools, etc, command):
    daemon.adopt(tools.start(*command))
    (etc / "brprof/brprofd.conf").unlink()
    hang_up(daemon)
    daemon.process.wait_for_output("is gone; the old settings stay")
    assert daemon.status()["frequency"] == 77


def test_file_that_cannot_be_read_stops_the_start(tools, etc, command):
    (etc / "brprof/brprofd.conf").unlink()
    (etc / "brprof/brprofd.conf").symlink_to("/on/a/disk/that/is/not/mounted")
    assert "cannot read /etc/brprof/brprofd.conf" in tools.run(*command).complaint()


@pytest.mark.slow
def test_capture_ends_only_when_the_exclusions_change(daemon):
    daemon.start("--pid", os.getpid(), "--source", "stacks")
    with daemon.connect() as client:
        client.exchange(request("Capture", True, source="stacks", duration="10m"))
        daemon.reload("[sampling]\nfrequency = 77\n")
        assert daemon.status()["captures"] == 1
        daemon.reload("[sampling]\nexclude_units = vault\n")
        assert daemon.status()["captures"] == 0
        assert client.receive()["parameters"]["ended"] == "reload"
