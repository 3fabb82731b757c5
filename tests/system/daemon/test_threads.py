# SPDX-License-Identifier: BSD-2-Clause
"""The daemon's threads at work at once. `make test-threads` runs this under ThreadSanitizer."""

import os

import pytest

from harness.waiting import wait_for

IDLE = 8


@pytest.mark.slow
def test_loop_and_loader_scan_at_once_while_scans_stall_and_end(tools, daemon, spin):
    """A FIFO that only the daemon sees stands in for the lock that a stalled process holds."""
    shell = tools.start("sh", "-c", f'"$0" main & echo $!; for i in $(seq {IDLE}); do '
                        'sleep 600 & echo $!; done; echo started; wait', spin)
    shell.wait_for_output("started")
    busy, *idle = shell.stdout.split()[:-1]
    for name in "busy", "idle":
        os.mkfifo(tools.directory / name)
    daemon.adopt(tools.start(
        "unshare", "-m", "sh", "-c", f'mount --bind busy /proc/{busy}/maps && exec "$@"', "sh",
        *daemon.command("--pid", shell.pid, "--source", "stacks", "--drain-interval", "10ms")))
    inside = ("nsenter", "-m", "-t", daemon.process.pid)

    def threads():
        return len(os.listdir(f"/proc/{daemon.process.pid}/task"))

    # Each drain asks again for the busy process, while a reload's thread meets the idle ones.
    daemon.wait_for_samples(1)
    for pid in idle:
        tools.check(*inside, "mount", "--bind", tools.directory / "idle", f"/proc/{pid}/maps")
    assert "reloaded" in daemon.reload("[sampling]\nfrequency = 997\n")
    assert threads() >= 1 + 1 + IDLE

    for pid in busy, *idle:
        tools.check(*inside, "umount", "-l", f"/proc/{pid}/maps")
    tools.write("idle", "")
    assert "reloaded" in daemon.reload("[sampling]\nfrequency = 998\n")
    tools.write("busy", "")
    wait_for(lambda: daemon.profile().samples_in("count"), "names for the busy process")
