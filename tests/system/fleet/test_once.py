# SPDX-License-Identifier: BSD-2-Clause
"""Whatever fails on the way, each window counts once."""

import shutil
import signal
import threading
from dataclasses import replace

from harness.fleet.proxy import Reply, forward
from harness.fleet.rig import (PATIENT, QUICK, ask_history, small_recording, start_workload, sums,
                               uploads, wait_for_empty_backlog, wait_until, work)
from harness.waiting import wait_for

LIVE = ("--source", "lookahead", "-F", 499, "--flush-interval", "500ms", *PATIENT)


def once_at(table, fault, node):
    """Passes everything on, but for the first insert into the table by an upload with steps."""
    with_steps, done = threading.Event(), threading.Event()

    def behaviour(request):
        if request.table == "steps":
            with_steps.set()
        if request.table != table or not with_steps.is_set() or done.is_set():
            return forward(node, request)
        try:
            return fault(request)
        finally:
            done.set()

    return behaviour, done


def bolt(tools, binary, *source):
    return tools.brprof("export", "--format", "bolt", "--binary", binary, *source).stdout


def start_on_host(fleet, host, *options):
    """In a namespace with a host name of its own. The three names fall on both shards."""
    daemon = fleet.daemons[host] if host < len(fleet.daemons) else fleet.daemon()
    return daemon.adopt(fleet.tools.start(
        "unshare", "--uts", "sh", "-c", f'hostname host{host + 1} && exec "$@"', "-",
        *daemon.command(*LIVE, *options)))


def test_bolt_export_equals_that_of_merged_histories_after_kills_and_a_lost_reply(
        cluster, nodes, tools, spin):
    entrance, other = nodes
    proxies = [cluster.proxy() for _ in range(3)]
    workloads = [start_workload(tools, spin, step) for step in ("main", "thread", "main")]
    options = [("--pid", workload.pid, "--url", cluster.url_at(proxy.url))
               for workload, proxy in zip(workloads, proxies)]
    daemons = [start_on_host(cluster, host, *options[host]) for host in range(3)]
    for workload, daemon in zip(workloads, daemons):
        work(workload, daemon, "branches")
    wait_for(lambda: cluster.ask("SELECT uniqExact(machine) FROM steps") == "3", "all three")

    statuses = []

    def lose_reply(request):
        statuses.append(forward(entrance, request).status)

    def kill_daemon(request):
        lose_reply(request)
        daemons[1].process.signal(signal.SIGKILL)

    def kill_node(request):
        other.kill()
        return forward(entrance, request)

    def strike(host, table, fault):
        proxies[host].behaviour, done = once_at(table, fault, entrance)
        workloads[host].signal(signal.SIGCONT)
        wait_for(done.is_set, fault.__name__)
        workloads[host].signal(signal.SIGSTOP)

    # A merge would remove the repeated rows before a reader has to.
    for node in nodes:
        node.ask("SYSTEM STOP MERGES")
    strike(0, "windows", lose_reply)
    wait_until(daemons[0], failed_uploads=1)
    wait_for(lambda: cluster.ask("SELECT count() > uniqExact(upload) FROM windows") == "1",
             "a window to be sent twice")

    strike(1, "steps", kill_daemon)
    assert daemons[1].process.wait().status == -signal.SIGKILL
    assert statuses == [200, 200]
    start_on_host(cluster, 1, *options[1])

    victim = int(other.ask("SELECT any(host) FROM processes_local", cluster.database)[-1]) - 1
    failures = uploads(daemons[victim])["failed_uploads"]
    strike(victim, "stacks", kill_node)
    wait_until(daemons[victim], failed_uploads=failures + 1)
    other.start()

    for daemon in daemons:
        wait_for(lambda: not uploads(daemon).get("refused_windows"), "the retries")
        daemon.stop()
        assert ask_history(daemon, "SELECT count(*) FROM windows WHERE pinned") == [(0,)]
    assert all(node.ask("SELECT count() FROM steps_local", cluster.database) != "0"
               for node in nodes)

    expected = bolt(tools, spin, "-i", cluster.merge())
    assert "\nF " in expected
    assert bolt(tools, spin, "--fleet", cluster.url) == expected
    assert sums(cluster.export()) == sums(tools.export())

    # As after a shard was added: rows that lie on two shards give an error, and no double count.
    for tables in (("steps",), ("processes", "windows")):
        for table in tables:
            entrance.ask(f"INSERT INTO {table}_local SELECT * FROM remote("
                         f"'127.0.0.1:{other.tcp.number}', {cluster.database}, {table}_local)",
                         cluster.database)
        assert "do not add up" in tools.try_brprof(
            "export", "--format", "bolt", "--binary", spin, "--fleet", cluster.url).complaint()


def test_window_is_invisible_until_all_of_it_has_arrived(fleet):
    fleet.upload(small_recording(3, b"whole"))
    proxy = fleet.proxy(lambda request: Reply(503) if request.table == "windows"
                        else forward(fleet.node, request))
    daemon = fleet.daemon().replay(small_recording(5), "--url", fleet.url_at(proxy.url), *QUICK)
    wait_until(daemon, failed_uploads=1)
    assert fleet.ask("SELECT uniqExact(upload) FROM steps") == "2"
    assert fleet.export().totals["samples"] == 3

    proxy.behaviour = lambda request: forward(fleet.node, request)
    wait_for_empty_backlog(daemon)
    assert fleet.export().totals["samples"] == 8


def test_requests_that_are_repeated_or_cut_on_the_way_change_no_count(fleet):
    accepted = []

    def stutter(request):
        for missing in range(1, 25) if request.table == "steps" else ():
            body = request.body[:-missing]
            headers = {**request.headers, "Content-Length": str(len(body))}
            cut = replace(request, body=body, headers=headers)
            accepted.append(forward(fleet.node, cut).status == 200)
        forward(fleet.node, request)
        return forward(fleet.node, request)

    def edges():
        return [(edge["from"]["offset"], edge["to"]["offset"], edge["count"])
                for edge in fleet.export().all("edges")]

    fleet.upload(small_recording(), "--url", fleet.url_at(fleet.proxy(stutter).url))
    assert accepted and not any(accepted)
    assert edges() == [("0x10", "0x0", 3)]
    fleet.ask("OPTIMIZE TABLE steps FINAL")
    assert edges() == [("0x10", "0x0", 3)]


def test_window_that_is_sent_again_with_another_date_and_labels_counts_once(fleet):
    fleet.upload(small_recording(), "--labels", "try=1")
    fleet.upload(small_recording(), "--labels", "try=2")
    assert fleet.ask("SELECT uniqExact(upload) FROM windows") == "2"
    assert fleet.export().totals["samples"] == 3


def test_neighbours_and_a_deleted_history_never_share_a_window_s_identity(fleet, tools, spin):
    workload = start_workload(tools, spin)
    options = ("--pid", workload.pid, "--source", "stacks", "-F", 499, "--url", fleet.url, *PATIENT)
    first, second = fleet.daemon().start(*options), fleet.daemon().start(*options)

    def finish(daemon):
        work(workload, daemon)
        daemon.stop()
        return ask_history(daemon, "SELECT sum(samples) FROM counts")[0][0]

    taken = finish(first) + finish(second)
    shutil.rmtree(first.state)
    taken += finish(first.start(*options))
    assert fleet.export().totals["samples"] == taken
