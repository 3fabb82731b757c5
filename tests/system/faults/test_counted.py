# SPDX-License-Identifier: BSD-2-Clause
"""Limits that only a running daemon can reach. tests/unit has the others."""

import os
import sys
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from harness.paths import PROGRAMS
from harness.waiting import PATIENCE, wait_for
from harness.workloads import compile_c
from .rig import STACKS, Worker, limits, recording_of, settled_samples, stopped, stored_samples

needs_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="it needs look-ahead")

MAP_CODE = """
import mmap, sys
for number in range(300):
    with open(f"{sys.argv[1]}/code{number}", "w+b") as file:
        file.truncate(4096)
        mmap.mmap(file.fileno(), 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
"""


@pytest.fixture(scope="module")
def excess(programs):
    return compile_c(PROGRAMS / "excess.c", programs / "excess", "-O0")


def test_17th_large_request_and_one_that_is_too_large_are_refused_and_counted(daemon):
    daemon.replay(recording_of(1))
    with ExitStack() as stack:
        for _ in range(17):
            stack.enter_context(daemon.connect()).socket.sendall(b"x" * (33 << 10))
        wait_for(lambda: limits(daemon)["large_requests"], "a refusal")
    wait_for(lambda: daemon.metrics()["brprof_socket_connections"] == 0, "the hang-ups")
    with daemon.connect() as client:
        assert client.exchange(b"x" * (2 << 20))["error"] == "io.brprof.BadRequest"
    assert daemon.status()["limits_reached"] == {"large_requests": 1, "request_size": 1}


@needs_x86
def test_requests_for_unwind_tables_that_find_no_room_are_counted(daemon, tools, cgroup):
    daemon.start("--cgroup", cgroup.path, "--source", "lookahead")
    with stopped(daemon):
        assert cgroup.start("many", sys.executable, "-S", "-c", MAP_CODE,
                            tools.directory).wait().status == 0
    wait_for(lambda: "unwind_queue" in daemon.status()["limits_reached"], "a drain")


def test_writer_that_is_stuck_is_ended_and_the_next_one_writes_all(daemon, spin, tools, meddler):
    """Opening a FIFO takes for ever."""
    target = Worker.start(tools, spin)
    meddler.knobs[meddler.HURRY] = 300
    daemon.start("--pid", target.pid, *STACKS, "--flush-interval", "100ms", env=meddler.env)
    os.mkfifo(daemon.state / "fifo")
    (daemon.state / "fifo").replace(daemon.state / "reserve")
    target.work()
    samples = settled_samples(daemon)
    wait_for(lambda: limits(daemon)["writer_time"], "the writer's end")
    daemon.process.wait_for_output("the history's writer stalled")

    # With both ends open, no writer waits on it any more, and a sound one may take its time.
    with open(daemon.state / "reserve", "r+b", buffering=0):
        (daemon.state / "reserve").unlink()
        meddler.knobs[meddler.HURRY] = 0
        daemon.process.wait_for_output("the history is being written again")
        wait_for(lambda: stored_samples(daemon) == samples, "the counts")


def test_pprof_window_of_a_million_rows_is_refused_and_counted(daemon, tools, excess):
    """A step gives 2,000 stacks, each with over 100 frames that no other has."""
    target = Worker(tools.start(excess))
    daemon.start("--pid", target.pid, "--source", "stacks", "-F", 19999, "--drain-interval", "50ms",
                 "--pprof")
    with closing(HTTPConnection(daemon.status()["listen"], timeout=PATIENCE)) as client:
        client.request("GET", "/debug/pprof/profile?seconds=300")
        wait_for(lambda: target.work() or settled_samples(daemon) and limits(daemon)["pprof_rows"],
                 "a million rows")
        response = client.getresponse()
        assert response.status == 503 and b"too many stacks" in response.read()
    daemon.process.kill()  # writing all that would take seconds
