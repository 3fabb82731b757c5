# SPDX-License-Identifier: BSD-2-Clause
"""The history as the queue: outages, refusals, retention, stopping, and turning it on and off."""

import gzip
import signal
import time

import pytest

from harness.fleet.nodes import Port
from harness.fleet.proxy import Reply, forward
from harness.fleet.rig import (PATIENT, QUICK, ask_history, small_recording, start_workload,
                               uploads, wait_for_empty_backlog, wait_until, work)
from harness.users import ALICE
from harness.waiting import wait_for

EAGER_MERGING = ("--merge-after", "300ms")
MERGED = "SELECT count(*) FROM windows WHERE last_sequence > sequence"


@pytest.fixture
def workload(tools, spin):
    return start_workload(tools, spin)


@pytest.fixture
def live(workload):
    return "--pid", workload.pid, "--source", "stacks", "-F", 499, *QUICK, *PATIENT


@pytest.fixture
def nowhere():
    port = Port()
    yield f"http://127.0.0.1:{port.number}"


def stored_samples(daemon):
    return ask_history(daemon, "SELECT sum(samples) FROM counts")[0][0]


def test_outage_and_a_kill_lose_nothing_and_no_window_is_merged_before_its_upload(
        fleet, live, workload, nowhere):
    daemon = fleet.daemon().start(*live, *EAGER_MERGING, "--url", nowhere)
    work(workload, daemon)
    wait_until(daemon, backlog_windows=12, failed_uploads=2)
    metrics = daemon.metrics()
    assert metrics["brprof_fleet_backlog_windows"] >= 12
    assert metrics["brprof_fleet_failed_uploads_total"] >= 2
    assert metrics["brprof_fleet_uploaded_windows_total"] == 0
    assert metrics["brprof_fleet_refused_windows"] == 0
    assert "failing: cannot reach" in fleet.tools.brprof("status", "--socket", daemon.socket).stdout
    wait_for(lambda: stored_samples(daemon), "stored samples")
    assert daemon.process.stop(signal.SIGKILL).stderr.count("cannot upload") == 1
    assert ask_history(daemon, MERGED) == [(0,)]

    daemon.start(*live, *EAGER_MERGING, "--url", fleet.url)
    wait_for(lambda: ask_history(daemon, MERGED) != [(0,)], "a merge")
    wait_for(lambda: daemon.metrics()["brprof_fleet_uploaded_windows_total"] >= 2, "their count")
    daemon.stop()
    assert fleet.export().totals["samples"] == stored_samples(daemon)


def test_uploads_are_compressed_and_counted_as_sent(fleet):
    proxy = fleet.proxy()
    daemon = fleet.daemon().replay(small_recording(), "--url", fleet.url_at(proxy.url), *QUICK)
    wait_until(daemon, uploaded_windows=1)
    bodies = [request.body for request in proxy.requests]
    sent = sum(map(len, bodies))
    assert daemon.metrics()["brprof_fleet_uploaded_bytes_total"] == sent
    assert sent < sum(len(gzip.decompress(body)) for body in bodies)


def test_retries_back_off(bare_fleet):
    times = []
    proxy = bare_fleet.proxy(lambda request: times.append(time.monotonic()) or Reply(503))
    daemon = bare_fleet.daemon().replay(small_recording(), "--url", proxy.url, *QUICK)
    wait_until(daemon, failed_uploads=4)
    # Each wait is at least half of its mean, and load can only lengthen it.
    assert all(later - earlier >= least
               for earlier, later, least in zip(times, times[1:], (0.1, 0.2, 0.4)))


def test_window_that_is_refused_for_good_is_shown_and_holds_up_no_other(fleet, live, workload):
    poisoned = []

    def refuse_the_first(request):
        if request.table == "windows" and not poisoned:
            first = ask_history(daemon, "SELECT min(sequence) FROM windows")[0][0]
            poisoned.append(first.to_bytes(8, "little"))
        if request.table == "windows" and poisoned[0] in gzip.decompress(request.body):
            return Reply(400, b"Code: 27. Cannot parse input")
        return forward(fleet.node, request)

    daemon = fleet.daemon()
    daemon.start(*live, *EAGER_MERGING, "--url", fleet.url_at(fleet.proxy(refuse_the_first).url))
    work(workload, daemon)
    wait_until(daemon, uploaded_windows=5)
    wait_for(lambda: uploads(daemon)["refused_windows"] == 1, "the others to get through")
    wait_for(lambda: ask_history(daemon, MERGED) != [(0,)], "a merge")
    assert "Cannot parse input" in uploads(daemon)["error"]
    assert "1 window is not uploaded" in daemon.stop().stderr

    refused = "SELECT total(counts.samples) FROM counts JOIN windows ON id = window WHERE pinned"
    assert (fleet.export().totals["samples"]
            == stored_samples(daemon) - ask_history(daemon, refused)[0][0])


def test_what_retention_deletes_before_its_upload_is_counted(bare_fleet, nowhere):
    daemon = bare_fleet.daemon().replay(small_recording(), "--url", nowhere, "--max-age", "1s",
                                        *QUICK)
    wait_until(daemon, lost_windows=1)
    assert daemon.metrics()["brprof_fleet_lost_windows_total"] == 1
    wait_for_empty_backlog(daemon)
    daemon.process.wait_for_output("never reach the fleet")


def test_stop_uploads_the_open_window(fleet, live, workload):
    daemon = fleet.daemon().start(*live, "--flush-interval", "1h", "--url", fleet.url)
    work(workload, daemon)
    assert fleet.export().totals["samples"] == 0
    daemon.stop()
    assert fleet.export().totals["samples"] == stored_samples(daemon) > 0


def test_silent_server_holds_up_neither_sampling_nor_a_stop(fleet, live, workload):
    proxy = fleet.proxy()
    proxy.behaviour = proxy.hang
    daemon = fleet.daemon().start(*live, "--url", proxy.url, "--stop-deadline", "200ms")
    wait_for(lambda: proxy.requests, "an upload")
    work(workload, daemon)
    assert "not uploaded, and will be after the next start" in daemon.stop().stderr

    daemon.start(*live, "--url", fleet.url).stop()
    assert fleet.export().totals["samples"] == stored_samples(daemon)


def test_fleet_gets_the_windows_between_turning_it_on_and_off(fleet, live, nowhere):
    daemon = fleet.daemon().start(*live)
    wait_for(lambda: daemon.status()["history"]["size"], "the history")
    wait_for(lambda: ask_history(daemon, "SELECT id FROM windows"), "a window")
    assert "fleet" not in daemon.status() and "brprof_fleet_backlog_windows" not in daemon.metrics()
    early = ask_history(daemon, "SELECT max(sequence) FROM windows")[0][0]

    daemon.reload(f"[fleet]\nurl = {fleet.url}\nlabels = env = prod, region=eu\n")
    wait_until(daemon, uploaded_windows=1)
    assert int(fleet.ask("SELECT min(sequence) FROM windows")) > early
    assert fleet.ask("SELECT DISTINCT labels FROM windows") == "['env=prod','region=eu']"

    daemon.reload(f"[fleet]\nurl = {nowhere}\n")
    wait_until(daemon, backlog_windows=2)
    daemon.reload("")
    daemon.process.wait_for_output("never reach the fleet, as no url is set")
    wait_for(lambda: not ask_history(daemon, "SELECT id FROM windows WHERE pinned"), "no pin")


def test_missing_tables_are_named_and_the_windows_wait_for_them(bare_fleet, tools):
    daemon = bare_fleet.daemon().replay(small_recording(), "--url", bare_fleet.url, *QUICK)
    wait_until(daemon, failed_uploads=1)
    assert "brprof fleet init" in uploads(daemon)["error"]
    public = daemon.call("Status", ALICE)["fleet"]
    assert public["failing"] and not {"error", "url", "database"} & set(public)

    tools.brprof("fleet", "init", bare_fleet.url)
    wait_for_empty_backlog(daemon)
    daemon.process.wait_for_output("work again")
    assert bare_fleet.export().totals["samples"] == 3
