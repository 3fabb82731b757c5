# SPDX-License-Identifier: BSD-2-Clause
"""Tables that the first release made and filled, as data/fleet-1.json.xz has its requests."""

import json
import lzma
import os
import signal
import sqlite3
from contextlib import closing
from urllib.parse import urlencode

import pytest

from harness.fleet.proxy import Request, forward
from harness.paths import DATA
from harness.recording import PID, Entry, running_app
from harness.released import assert_whole
from harness.waiting import wait_for

RELEASED = json.loads(lzma.decompress((DATA / "fleet-1.json.xz").read_bytes()))
CHANGED_TABLES = 4
LIBRARY = 0x7f0000000000


def make_old_tables(fleet, node, layout):
    for statement in RELEASED[layout]:
        statement = statement.replace(RELEASED["database"], fleet.database)
        node.ask(statement, "default" if "CREATE DATABASE" in statement else fleet.database)


def upload_as_released(fleet, inserts):
    for insert in inserts:
        path = "/?" + urlencode(insert["parameters"] | {"database": fleet.database})
        request = Request(path, insert["headers"], bytes.fromhex(insert["body"]))
        assert forward(fleet.node, request).status == 200


def threaded(host):
    recording = running_app()
    recording.host = host
    recording.map(LIBRARY, 0x1000, "/nowhere/lib.so", build_id="cd" * 20)
    recording.start_thread(PID + 1, b"a'; DROP--\\")
    recording.start_thread(PID + 2, "io-7")
    recording.sample([Entry(0x2100, 0x2000)], times=1)
    recording.sample([Entry(0x2100, 0x2000)], times=2, thread=PID + 1)
    recording.sample([Entry(LIBRARY + 16, LIBRARY)], times=4, thread=PID + 2)
    return recording


THREADS = {"app": 1, "a'; DROP--\\": 2, "io-7": 4}


def assert_released_data_is_whole(fleet):
    profile = fleet.export("--label", "release=1")
    assert_whole(profile.json, RELEASED["export"])
    assert profile.threads().keys() == {None}


@pytest.mark.parametrize("layout", ["node", "cluster"])
def test_old_and_new_uploads_read_whole_before_and_after(bare_fleet, tools, nodes, layout):
    fleet, members = bare_fleet, nodes if layout == "cluster" else nodes[:1]
    first, later = RELEASED["uploads"][:-1], RELEASED["uploads"][-1]
    for node in members:
        make_old_tables(fleet, node, layout)
    for inserts in first:
        upload_as_released(fleet, inserts)
    before = fleet.export().json

    fleet.upload(threaded(b"early"))
    assert fleet.export("--host", "early").threads() == {None: 7}
    assert "fleet init" in tools.try_brprof("report", "--fleet", fleet.url, "--thread",
                                            "app").complaint()

    cluster = ("--cluster", "pair") if layout == "cluster" else ()
    assert "not ready" not in tools.brprof(
        "fleet", "init", *cluster, *(fleet.url_at(node.url) for node in members)).stderr
    assert fleet.export("--label", "release=1").json == before

    for inserts in later, first[0]:
        upload_as_released(fleet, inserts)
    fleet.upload(threaded(b"late"))
    for node in members:
        node.ask(f"OPTIMIZE TABLE processes{'_local' if cluster else ''}", fleet.database)
    assert_released_data_is_whole(fleet)
    assert fleet.export("--host", "late").threads() == THREADS
    assert "whose thread is unknown" in fleet.export("--thread", "app").log


def test_look_ahead_without_weights_is_not_taken_for_weighed(bare_fleet, tools, spin):
    """Old tables take no weights, so an optimizer must allow for each depth by itself."""
    fleet, paths = bare_fleet, [tools.directory / name for name in ("shallow", "deep")]
    make_old_tables(fleet, fleet.node, "node")
    for path, depth in zip(paths, (16, 64)):
        tools.brprof("record", "--source", "lookahead", "--depth", depth, "--trace-every", 2,
                     "-F", 4999, "-o", path, "--", spin, "main=50")
    fleet.simulate("--machines", 2, *paths)

    def bolt():
        result = tools.brprof("export", "-f", "bolt", "--binary", spin, "--fleet", fleet.url)
        assert "weighed by their rates and depths" in result.stderr
        return result.stdout

    before = bolt()
    tools.brprof("fleet", "init", fleet.url)
    assert bolt() == before


def test_migration_can_be_cut_off_at_any_statement(bare_fleet, tools, nodes):
    fleet = bare_fleet
    for node in nodes:
        make_old_tables(fleet, node, "cluster")
    for inserts in RELEASED["uploads"]:
        upload_as_released(fleet, inserts)
    altered = []

    def kill_after_alter(node):
        def behaviour(request):
            reply = forward(node, request)
            if request.body.startswith(b"ALTER"):
                altered.append(request.body)
                os.kill(init.pid, signal.SIGKILL)  # only the main thread may wait for it
            return reply
        return behaviour

    urls = [fleet.url_at(fleet.proxy(kill_after_alter(node)).url) for node in nodes]
    steps = CHANGED_TABLES * 2 * len(nodes)
    for step in range(steps):
        init = tools.start(tools.brprof_path, "fleet", "init", "--cluster", "pair", *urls)
        wait_for(lambda: not init.running, "the kill")
        assert len(altered) == step + 1
        fleet.node = nodes[step % 2]
        fleet.url = fleet.url_at(fleet.node.url)
        fleet.upload(threaded(b"host%d" % step))
        upload_as_released(fleet, RELEASED["uploads"][step % len(RELEASED["uploads"])])
        assert_released_data_is_whole(fleet)

    assert "not ready" not in tools.brprof("fleet", "init", "--cluster", "pair", *urls).stderr
    assert len(altered) == steps
    assert fleet.export().totals["samples"] == RELEASED["export"]["totals"]["samples"] + steps * 7
    assert fleet.export("--host", f"host{steps - 1}").threads() == THREADS


def test_window_that_was_sampled_in_bursts_says_so(fleet, tools):
    tools.replay(threaded(b"web1"))
    with closing(sqlite3.connect(tools.profile_path)) as profile, profile:
        profile.execute("UPDATE windows SET burst_interval = 2500000000")
    fleet.simulate(tools.profile_path)
    assert [window["burst_interval"] for window in fleet.export().json["windows"]] == [2.5]


def test_cluster_is_not_ready_until_every_node_is_migrated(bare_fleet, tools, nodes):
    for node in nodes:
        make_old_tables(bare_fleet, node, "cluster")
    first, second = (bare_fleet.url_at(node.url) for node in nodes)
    for url, complaint in (first, "steps_local lacks"), (second, "steps lacks"):
        assert complaint in tools.brprof("fleet", "init", "--cluster", "pair", url).stderr
    assert "not ready" not in tools.brprof("fleet", "init", "--cluster", "pair", first).stderr


def test_threads_are_summed_over_machines_and_filtered_as_in_a_file(cluster, tools):
    for host in b"web1", b"web2":
        cluster.upload(threaded(host))
    cluster.merge()

    (program,) = cluster.export().processes
    assert [edge["count"] for edge in program["edges"]] == [8, 6]
    for filters, samples in [((), 14), (("--thread", "io-*"), 8), (("--build-id", "cdcd"), 14),
                             (("--thread", "a'; DROP--\\"), 4), (("--thread", "io-"), 0)]:
        threads = cluster.export(*filters).threads()
        assert threads == tools.export(*filters).threads() and threads.total() == samples
    folded = tools.brprof("export", "-f", "folded", "--fleet", cluster.url, "--thread", "io-7")
    assert folded.stdout.split()[-1] == "8"
