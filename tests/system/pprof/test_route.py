# SPDX-License-Identifier: BSD-2-Clause
"""/debug/pprof/profile on the daemon."""

import http.client
import re
import time
from contextlib import ExitStack, closing

import pytest

from harness.patterns import TRACING, Patterns
from harness.recording import running_app
from harness.waiting import PATIENCE, wait_for
from .go_pprof import Pprof

ROUTE = "/debug/pprof/profile"
MAX_REQUESTS = 4  # of one address


@pytest.fixture
def ask(daemon):
    """Sends a request, and gives the connection once the daemon has taken it."""
    with ExitStack() as stack:
        def send(seconds):
            connection = http.client.HTTPConnection(daemon.status()["listen"], timeout=PATIENCE)
            stack.enter_context(closing(connection)).request("GET", f"{ROUTE}?seconds={seconds}")
            assert daemon.http("/metrics")[0] == 200
            return connection
        yield send


def answer(tools, connection):
    response = connection.getresponse()
    assert response.status == 200
    return Pprof(tools, tools.write("answer.pb.gz", response.read()))


def samples_when_drained(daemon):
    drains = daemon.metrics()["brprof_drains_total"]
    wait_for(lambda: daemon.status() and daemon.metrics()["brprof_drains_total"] > drains,
             "a drain")
    return daemon.status()["totals"]


def test_it_is_off_until_the_configuration_says_so(daemon):
    status, body = daemon.replay(running_app()).http(f"{ROUTE}?seconds=1")
    assert status == 404 and b"pprof = yes" in body
    daemon.reload("[server]\npprof = yes\n")
    assert daemon.http(f"{ROUTE}?seconds=0")[0] == 400


def test_seconds_are_bounded(daemon):
    daemon.replay(running_app(), "--pprof")
    for seconds in "0", "301", "-1", "1.5", "x", "", "1" * 30:
        assert daemon.http(f"{ROUTE}?seconds={seconds}") == (
            400, b"seconds must be a whole number from 1 to 300.\n")


def test_pprof_fetches_it_and_sees_no_address(tools, daemon, spin):
    daemon.start("--pid", tools.start(spin, "main").pid, "--pprof", "-F", 499)
    pprof = Pprof(tools, f"http://{daemon.status()['listen']}{ROUTE}?seconds=1")
    assert pprof.samples_in("in_main") > 0
    assert "PeriodType: cpu nanoseconds" in pprof.header
    assert float(re.search(r"Duration: ([\d.]+)", pprof.header)[1]) >= 1
    assert {place.address for place in pprof.locations.values()} == {0}
    assert set(re.findall(r"0x\w+", pprof.mappings)) == {"0x0"}


def test_it_has_estimates_or_says_that_traces_are_too_few(tools, daemon):
    daemon.start(*TRACING, "--pid", tools.start(Patterns(tools).program, 0, "coin").pid, "--pprof")

    def estimated():
        pprof = Pprof(tools, f"http://{daemon.status()['listen']}{ROUTE}?seconds=1")
        return "too few traces" not in pprof.header and pprof.total("estimated_mispredictions")

    wait_for(estimated, "estimates")


def test_overlapping_requests_each_get_exactly_their_window(tools, daemon, spin, ask):
    program = tools.start(spin, "wait", *["main=100", "wait", "thread=100", "wait"] * 8)
    daemon.start("--pid", program.pid, "--pprof", "-F", 999)
    steps = iter(range(2, 99))

    def work():
        program.tell()
        program.wait_for_output("waiting", next(steps))
        return samples_when_drained(daemon)

    # The work has to fit in the windows, which on a loaded machine takes longer ones.
    for seconds in 4, 8, 16, 32:
        work()
        earlier, deadline = work(), time.monotonic() + seconds
        first = ask(seconds)
        samples_when_drained(daemon)
        between = work()
        second = ask(seconds)
        samples_when_drained(daemon)
        later = work()
        if time.monotonic() < deadline:
            break

    first, second = answer(tools, first), answer(tools, second)
    for measure in "samples", "branches":
        assert first.total(measure) == later[measure] - earlier[measure]
        assert second.total(measure) == later[measure] - between[measure]
    assert first.samples_in("in_main") and second.samples_in("in_thread")
    assert not second.samples_in("in_main")


def test_waiting_requests_are_bounded_and_hold_up_nothing(tools, daemon, ask):
    recording = running_app()
    recording.sample(times=5)
    daemon.replay(recording, "--pprof")
    waiting = [ask(300) for _ in range(MAX_REQUESTS)]
    assert daemon.http(f"{ROUTE}?seconds=1")[0] == 429
    assert daemon.status()["limits_reached"]["pprof_requests"] == 1

    waiting[0].close()
    assert answer(tools, ask(1)).samples == []
    daemon.stop()
