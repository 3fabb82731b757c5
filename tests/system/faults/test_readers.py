# SPDX-License-Identifier: BSD-2-Clause
"""What readers ask for runs at idle priority, and leaves the sampling rate alone."""

import json
import os
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest

from harness.daemon import Daemon
from harness.users import ALICE, BOB
from harness.varlink import request
from harness.waiting import PATIENCE, wait_for
from .rig import STACKS, Worker, children, recording_of, wait_for_growth

AN_HOUR = 3600_000  # milliseconds
UNANSWERED = json.dumps({**request("Status"), "oneway": True}).encode() + b"\0"


@pytest.fixture
def budgeted(tools):
    with closing(Daemon(tools, budgeted=True)) as daemon:
        yield daemon


def ask_for_much_status(daemon, user):
    with daemon.connect(user) as client:
        client.socket.sendall(UNANSWERED * 200)
        client.call("Status")


def ask_for_profiles(daemon, user):
    with daemon.connect(user) as client:
        for _ in range(10):
            client.call("GetProfile")


def scrape_often(daemon, _):
    with closing(HTTPConnection(daemon.status()["listen"], timeout=PATIENCE)) as connection:
        for _ in range(100):
            connection.request("GET", "/metrics")
            connection.getresponse().read()


@pytest.mark.parametrize("user", [None, ALICE], ids=["root", "ordinary"])
def test_no_reader_can_lower_the_rate(budgeted, tools, spin, user):
    """The budget is 30 ms a review, and saves up 180 ms. Each kind of request takes 500."""
    def cost():
        return budgeted.call("Status", BOB)["cost"]["cpu_seconds"]

    budgeted.start("--pid", Worker.start(tools, spin).pid, *STACKS, "--drain-interval", "100ms",
                   "--overhead-budget", f"{15 / os.cpu_count()}%")
    for burden in ask_for_much_status, ask_for_profiles, scrape_often:
        goal = cost() + 0.5
        while cost() < goal:
            burden(budgeted, user)
    wait_for_growth(budgeted, "brprof_drains_total", 3)
    assert budgeted.status()["limits_reached"] == {}


def test_ordinary_user_causes_no_drain_while_the_budget_is_short(budgeted, tools):
    busy = tools.start("sh", "-c", "while :; do :; done")
    budgeted.start("--pid", busy.pid, *STACKS, "--overhead-budget", "0.001%",
                   "--drain-interval", "1m")
    half_the_budget = 60 * 1e-5 * os.cpu_count()
    wait_for(lambda: budgeted.status()["cost"]["bpf_seconds"] > half_the_budget, "enough samples")
    first = budgeted.status()

    def age():
        status = budgeted.call("Status", BOB)
        assert status["tables"]["drains"] == first["tables"]["drains"]
        return status["uptime"] - first["uptime"]

    wait_for(lambda: age() > 0.25, "the least time between two drains")
    assert budgeted.status()["tables"]["drains"] == first["tables"]["drains"] + 1


def policies_of_workers(daemon):
    policies = set()
    for pid in children(daemon.process.pid):
        with suppress(ProcessLookupError):
            policies.add(os.sched_getscheduler(pid))
    return policies


def test_query_begins_at_idle_priority(daemon, tools, meddler):
    """On a busy machine a query soon leaves that priority, so the test may need several."""
    def ask_and_look():
        with daemon.connect() as client:
            client.send(request("ListProcesses"))
            daemon.status()
            return os.SCHED_IDLE in policies_of_workers(daemon)

    daemon.start("--replay", tools.write("perf.data", recording_of(3)), env=meddler.env)
    meddler.knobs[meddler.BURDEN] = AN_HOUR
    try:
        wait_for(ask_and_look, "a worker at idle priority")
    finally:
        meddler.knobs[meddler.BURDEN] = 0


def test_query_that_a_busy_machine_starves_gets_a_fair_share(daemon, tools, meddler):
    """The busy loop shares the daemon's CPU, and its session, by which the kernel groups tasks."""
    command = daemon.command("--replay", tools.write("perf.data", recording_of(3)))
    cpu = min(os.sched_getaffinity(0))
    script = 'while kill -0 $$; do :; done 2> /dev/null & exec "$@"'
    daemon.adopt(tools.start("taskset", "-c", cpu, "sh", "-c", script, "sh", *command,
                             env=meddler.env))
    meddler.knobs[meddler.BURDEN] = AN_HOUR
    with daemon.connect() as client:
        try:
            client.send(request("ListProcesses"))
            wait_for(lambda: os.SCHED_BATCH in policies_of_workers(daemon), "a fair share")
        finally:
            meddler.knobs[meddler.BURDEN] = 0
        assert client.receive()["parameters"]["processes"]
