# SPDX-License-Identifier: BSD-2-Clause
"""The daemon's life: starting, draining, keeping a history and stopping."""

import signal
import socket

import pytest

from harness.daemon import Daemon
from harness.recording import running_app
from harness.waiting import PATIENCE, wait_for

FAST = ("--source", "stacks", "-F", 999)


@pytest.fixture
def recorded(tools):
    recording = running_app()
    recording.sample(times=3)
    return tools.write("perf.data", recording)


def test_sigterm_drains_what_is_left_and_a_restart_finds_it(daemon, tools, spin):
    target = tools.start(spin, "wait", "main=100", "wait")
    daemon.start("--pid", target.pid, *FAST, "--drain-interval", "10m")
    target.tell()
    target.wait_for_output("waiting", times=2)
    daemon.stop()
    assert not daemon.socket.exists()
    stored = tools.export("-i", daemon.state / "history.db").samples_in("count")
    assert daemon.start("--pid", target.pid, *FAST).profile().samples_in("count") == stored > 0


def test_killed_daemon_can_be_started_again_and_has_its_written_windows(daemon, tools, recorded):
    daemon.replay(recorded).process.stop(signal.SIGKILL)
    assert daemon.replay(running_app()).profile().totals["samples"] == 3


def test_history_and_status_agree_across_many_drains_and_flushes(daemon, tools, spin):
    target = tools.start(spin, "wait", "main=400")
    daemon.start("--pid", target.pid, *FAST, "--drain-interval", "10ms", "--flush-interval", "0.1")
    target.wait(b"\n")
    drains = daemon.status()["tables"]["drains"]
    wait_for(lambda: daemon.status()["tables"]["drains"] > drains + 1, "a drain")
    samples = daemon.status()["totals"]["samples"]
    assert daemon.profile().totals["samples"] == daemon.metrics()["brprof_samples_total"] == samples
    daemon.stop()
    assert tools.export("-i", daemon.state / "history.db").totals["samples"] == samples > 0


def test_small_tables_are_drained_early_and_every_sample_is_booked(daemon, tools, spin):
    target = tools.start(spin, "wander")
    daemon.start("--pid", target.pid, *FAST, "--memory", "64K", "--drain-interval", "10m")
    wait_for(lambda: daemon.metrics()["brprof_early_drains_total"] >= 3, "early drains")
    profile = daemon.profile()
    assert profile.totals["samples"] == (
        profile.stacks().total() + profile.totals.get("lost", {}).get("stacks_lost", 0))
    assert profile.samples_in("descend") > 0


def test_windows_past_their_age_are_pruned(daemon, tools, spin, recorded):
    daemon.replay(recorded).stop()
    daemon.start("--pid", tools.start(spin, "wait").pid, *FAST, "--max-age", "1s",
                 "--drain-interval", "50ms", "--flush-interval", "100ms")
    wait_for(lambda: not daemon.profile(comm="app").processes, "the recording to be pruned")
    wait_for(lambda: daemon.metrics()["brprof_history_pruned_windows_total"], "the writer's report")


def test_oldest_windows_go_when_the_history_is_too_large(daemon, recorded):
    large = running_app()
    for pid in range(1, 2000):
        large.sample(pid=pid)
    daemon.replay(large).stop()
    daemon.replay(recorded, "--max-size", "128K")
    assert daemon.profile().totals["samples"] == 3
    assert daemon.status()["limits_reached"]["history_size"] == 1


def test_second_daemon_is_refused_and_the_first_goes_on(daemon, tools, recorded):
    listen = daemon.replay(recorded).status()["listen"]
    for option, value in ("--state-dir", daemon.state), ("--socket", daemon.socket), (
            "--listen", listen):
        command = Daemon(tools, "second").command("--replay", recorded, option, value)
        assert str(value) in tools.run(*command).complaint()
        assert daemon.profile().totals["samples"] == 3


def test_file_in_the_way_of_the_socket_is_named_and_left_alone(daemon, tools, recorded):
    daemon.socket.write_text("precious")
    assert str(daemon.socket) in tools.run(*daemon.command("--replay", recorded)).complaint()
    assert daemon.socket.read_text() == "precious"


def test_service_manager_hears_of_readiness_liveness_reload_and_stop(daemon, tools, recorded):
    def hear(line):
        wait_for(lambda: line in manager.recv(4096).split(b"\n"), repr(line))

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tools.directory / "notify"))
        manager.settimeout(PATIENCE)
        daemon.start("--replay", recorded,
                     env={"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "200000"})
        for line in b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1":
            hear(line)
        daemon.process.signal(signal.SIGHUP)
        hear(b"RELOADING=1")
        hear(b"READY=1")
        daemon.process.signal(signal.SIGTERM)
        hear(b"STOPPING=1")
    assert daemon.process.wait().status == 0


def test_socket_that_is_passed_in_is_served_and_left_in_place(daemon, tools, recorded):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(daemon.socket))
        listener.listen()
        daemon.adopt(tools.start(
            "bash", "-c", f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&{listener.fileno()}', "bash",
            *daemon.command("--replay", recorded), pass_fds=[listener.fileno()]))
    assert daemon.status()["totals"]["samples"] == 3
    daemon.stop()
    assert daemon.socket.is_socket()
