# SPDX-License-Identifier: BSD-2-Clause
"""What readers ask for runs at idle priority, and leaves the sampling rate alone."""

import json
import os
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest

from harness.daemon import Daemon
from harness.metrics import Metrics
from harness.names import build_work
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


def test_merging_a_large_history_does_not_lower_the_rate(budgeted, tools, spin, meddler):
    """The budget is 30 ms a review, and saves up 180 ms. Each merge takes 600."""
    meddler.knobs[meddler.UPKEEP] = 600
    budgeted.start("--pid", Worker.start(tools, spin).pid, *STACKS, "--drain-interval", "100ms",
                   "--flush-interval", "1s", "--overhead-budget", f"{15 / os.cpu_count()}%",
                   env=meddler.env)
    wait_for(lambda: budgeted.status()["cost"]["cpu_seconds"] > 1.5, "two merges")
    meddler.knobs[meddler.UPKEEP] = 0
    wait_for_growth(budgeted, "brprof_drains_total", 3)
    assert budgeted.status()["limits_reached"] == {}


def fetch(listen, path):
    with closing(HTTPConnection(listen, timeout=PATIENCE)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read()


@pytest.mark.parametrize("reader, interval", [("root", 0.5), ("pprof", 1.3)])
def test_naming_the_drains_of_a_reader_is_no_overhead(budgeted, tools, reader, interval):
    """A JIT's long map is read after each drain. A review lasts two intervals."""
    def look():
        if reader == "root":
            budgeted.status()
        else:
            fetch(listen, "/debug/pprof/profile?seconds=1")
        return Metrics(fetch(listen, "/metrics").decode())

    def review_cost_less_than_one_drain():
        now = look()
        cost, drains = (now[name] - first[name]
                        for name in ("brprof_cpu_seconds_total", "brprof_drains_total"))
        capacity = 2 * interval * os.cpu_count()
        return (drains and "brprof_overhead_ratio" in now
                and now["brprof_overhead_ratio"] * capacity < cost / drains / 2)

    jit = tools.start(build_work(tools.directory / "jit"), "generated=600000")
    jit_map = Path(f"/tmp/perf-{jit.pid}.map")
    jit_map.write_text("10000000 6 compiled_once_more\n" * 1_000_000)
    try:
        budgeted.start("--pid", jit.pid, "--source", "stacks", "--drain-interval", interval,
                       "--pprof")
        listen = budgeted.status()["listen"]
        first = look()
        wait_for(review_cost_less_than_one_drain, "a review without the reader's drains")
    finally:
        jit_map.unlink()


def test_drains_for_readers_stop_at_a_tenth_of_a_cpu(daemon, tools, spin, meddler):
    """A drain of 60 s takes ten minutes to pay for, of which one was saved up."""
    def drains_after(seconds):
        meddler.knobs[meddler.SKIPPED] += 1000 * seconds
        return daemon.status()["tables"]["drains"]

    daemon.start("--pid", Worker.start(tools, spin).pid, *STACKS, "--drain-interval", "10m",
                 "--flush-interval", "1h", env=meddler.env)
    meddler.knobs[meddler.FEIGNED] = 60_000
    drains = drains_after(1)
    assert drains_after(1) == drains_after(300) == drains
    assert drains_after(250) == drains + 1


def policies_of_workers(daemon):
    policies = set()
    for pid in children(daemon.process.pid):
        with suppress(ProcessLookupError):
            policies.add(os.sched_getscheduler(pid))
    return policies


@pytest.mark.parametrize("reader", ["query", "pprof"])
def test_reader_is_answered_at_idle_priority(daemon, tools, meddler, reader):
    daemon.start("--replay", tools.write("perf.data", recording_of(3)), "--pprof", env=meddler.env)
    with daemon.connect() as client, closing(HTTPConnection(daemon.status()["listen"])) as http:
        meddler.knobs[meddler.BURDEN] = AN_HOUR
        try:
            if reader == "query":
                client.send(request("ListProcesses"))
            else:
                http.request("GET", "/debug/pprof/profile?seconds=1")
            wait_for(lambda: os.SCHED_IDLE in policies_of_workers(daemon), "an idle worker")
        finally:
            meddler.knobs[meddler.BURDEN] = 0
