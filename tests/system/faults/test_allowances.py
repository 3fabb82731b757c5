# SPDX-License-Identifier: BSD-2-Clause
"""What ordinary users ask for delays them, and leaves the sampling rate alone."""

import json
import os
import select
from contextlib import closing
from http.client import HTTPConnection

import pytest

from harness.daemon import Daemon
from harness.users import ALICE, BOB
from harness.varlink import request
from harness.waiting import PATIENCE, wait_for
from .rig import STACKS, Worker, limits, recording_of, stopped, wait_for_growth

UNANSWERED = json.dumps({**request("Status"), "oneway": True}).encode() + b"\0"


@pytest.fixture
def budgeted(tools):
    with closing(Daemon(tools, budgeted=True)) as daemon:
        yield daemon


def ask_for_much_status(daemon):
    with daemon.connect(ALICE) as client:
        client.socket.sendall(UNANSWERED * 200)
        client.call("Status")


def ask_for_profiles(daemon):
    with daemon.connect(ALICE) as client:
        for _ in range(10):
            client.call("GetProfile")


def scrape_often(daemon):
    with closing(HTTPConnection(daemon.status()["listen"], timeout=PATIENCE)) as connection:
        for _ in range(100):
            connection.request("GET", "/metrics")
            connection.getresponse().read()


def test_no_ordinary_user_can_lower_the_rate(budgeted, tools, spin):
    """The budget is 30 ms a review, and saves up 180 ms. Each kind of request takes 500."""
    def cost():
        return budgeted.call("Status", BOB)["cost"]["cpu_seconds"]

    budgeted.start("--pid", Worker.start(tools, spin).pid, *STACKS, "--drain-interval", "100ms",
                   "--overhead-budget", f"{15 / os.cpu_count()}%")
    for burden in ask_for_much_status, ask_for_profiles, scrape_often:
        goal = cost() + 0.5
        while cost() < goal:
            burden(budgeted)
    wait_for_growth(budgeted, "brprof_drains_total", 3)
    assert set(budgeted.status()["limits_reached"]) <= {"http_time"}


def test_ordinary_user_causes_no_drain_while_the_budget_is_short(budgeted, tools, spin):
    budgeted.start("--pid", Worker.start(tools, spin).pid, *STACKS, "--overhead-budget", "0.001%",
                   "--drain-interval", "1m")
    goal = budgeted.status()["cost"]["cpu_seconds"] + 2 * 60 * 1e-5 * os.cpu_count()
    while (first := budgeted.status())["cost"]["cpu_seconds"] <= goal:
        budgeted.call("ListProcesses")

    def age():
        status = budgeted.call("Status", BOB)
        assert status["tables"]["drains"] == first["tables"]["drains"]
        return status["uptime"] - first["uptime"]

    wait_for(lambda: age() > 0.25, "the least time between two drains")
    assert budgeted.status()["tables"]["drains"] == first["tables"]["drains"] + 1


def test_user_whose_allowance_is_spent_waits_and_the_others_do_not(budgeted):
    """A millisecond of parsing is most of a minute's allowance."""
    budgeted.config.write_text("[sampling]\noverhead_budget = 0.001%\n")
    budgeted.replay(recording_of(3))
    with budgeted.connect(ALICE) as client:
        while not (rests := limits(budgeted)["allowance"]):
            assert "error" in client.exchange(b"[" + b"{}," * 5000 + b"0]")
        client.send(request("ListProcesses"))
        wait_for(lambda: limits(budgeted)["allowance"] == rests + 2, "a rest, and then the wait")
        assert budgeted.call("ListProcesses", BOB)["processes"] == []
        assert not select.select([client.socket], [], [], 0)[0]

        budgeted.reload("[sampling]\noverhead_budget = off\n")
        assert client.receive()["parameters"]["processes"] == []


def test_running_queries_are_ended_once_their_user_owes_a_minute(budgeted, tools, meddler):
    """Six minutes' allowance is 0.72 s, which the two queries share. Each would take an hour."""
    budgeted.config.write_text(f"[sampling]\noverhead_budget = {0.2 / os.cpu_count():f}%\n")
    budgeted.start("--replay", tools.write("perf.data", recording_of(3)), env=meddler.env)
    before = budgeted.status()["cost"]["cpu_seconds"]
    meddler.knobs[meddler.BURDEN] = 3600_000
    with budgeted.connect(ALICE) as first, budgeted.connect(ALICE) as second:
        with stopped(budgeted):
            for client in first, second:
                client.send(request("ListProcesses"))
        for client in first, second:
            assert "allowance of CPU time is spent" in client.receive()["parameters"]["reason"]
        meddler.knobs[meddler.BURDEN] = 0
        status = budgeted.status()
        assert 0.7 < status["cost"]["cpu_seconds"] - before < 2
        assert status["limits_reached"] == {"allowance": 2}

        budgeted.reload("[sampling]\noverhead_budget = off\n")
        assert first.call("ListProcesses")["processes"] == []


@pytest.mark.parametrize("user", [None, BOB], ids=["privileged", "ordinary"])
def test_drain_that_a_request_causes_is_charged_to_the_budget(budgeted, tools, meddler, user):
    """The budget is 9 ms a review, and saves up 54 ms. One drain takes 500."""
    budgeted.config.write_text("[sampling]\noverhead_budget = off\n")
    budgeted.start("--pid", tools.start("cat").pid, *STACKS, "--drain-interval", "300ms",
                   env=meddler.env)
    budgeted.status()  # the first drain is dear by itself
    budgeted.reload(f"[sampling]\noverhead_budget = {1.5 / os.cpu_count():f}%\n")
    with budgeted.connect(user) as client:
        wait_for(lambda: "overhead" in budgeted.call("Status", BOB)["cost"], "the first review")
        meddler.knobs[meddler.BURDEN] = 500
        wait_for(lambda: client.call("Status") and not meddler.knobs[meddler.BURDEN], "a drain")
    budgeted.process.wait_for_output("over its budget")
