# SPDX-License-Identifier: BSD-2-Clause
"""Crowds of clients on the socket and on HTTP, slow and vanishing ones among them."""

import grp
import json
import os
import resource
import select
import signal
import socket
import struct
import sys
import time
from contextlib import ExitStack, suppress

import pytest

from harness.recording import PID, Entry, running_app
from harness.users import ALICE, BOB, User
from harness.varlink import request
from harness.waiting import PATIENCE, wait_for
from .rig import STACKS, children, limits, state_of, stopped, wait_for_growth

CROWD = 500
STATUS = json.dumps(request("Status")).encode() + b"\0"
SCRAPE = b"GET /metrics HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"

# Each of 50 connections always has further requests waiting.
FLOOD = """
import socket, sys
address = sys.argv[1], int(sys.argv[2])
clients = [socket.create_connection(address, None, ("127.0.0.2", 0)) for _ in range(50)]
while True:
    for client in clients:
        client.sendall(b"GET /metrics HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n" * 5)
    for client in clients:
        client.recv(1 << 20)
"""


@pytest.fixture(scope="module")
def recorded(module_tools):
    """Process 7 has a profile too large for a socket's buffer."""
    highest = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (highest, highest))
    recording = running_app()
    recording.sample(times=10)
    for first in range(0, 6400, 32):
        recording.sample([Entry(0x20000 + n, 0x10000) for n in range(first, first + 32)], pid=7)
    return module_tools.write("perf.data", recording)


@pytest.fixture
def served(daemon, recorded):
    return daemon.replay(recorded)


@pytest.fixture
def crowd():
    with ExitStack() as stack:
        yield stack.enter_context


def http_address(daemon):
    host, _, port = daemon.status()["listen"].rpartition(":")
    return host, int(port)


def dial(address, first=b""):
    client = socket.create_connection(address, PATIENCE)
    client.sendall(first)
    return client


def read_all(client):
    return b"".join(iter(lambda: client.recv(1 << 16), b""))


def reset(client):
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


def test_500_on_the_socket_are_all_answered_beside_slow_and_vanishing_ones(served, crowd):
    users = [None, *(User(64100 + n, 64100 + n) for n in range(9))]
    clients = [crowd(served.connect(users[n // 5 % 10])) for n in range(CROWD)]
    asking, querying, slow, vanishing, idle = (clients[kind::5] for kind in range(5))
    for client in asking:
        client.socket.sendall(STATUS)
    for client in querying:
        client.send(request("HotBranches", pid=PID))
    for client in slow:
        client.socket.sendall(STATUS[:9])
    for client in vanishing:
        client.send(request("GetProfile", more=True))
        client.socket.close()

    for client in asking:
        assert client.receive()["parameters"]["totals"]["samples"] == 210
    for n, client in enumerate(querying):
        assert client.receive()["parameters"]["totals"]["samples"] == (0 if n % 10 else 10)
    for client in slow:
        assert client.exchange(STATUS[9:-1])["parameters"]["totals"]["samples"] == 210
    assert served.metrics()["brprof_socket_refused_total"] == 0

    for client in clients:
        client.socket.close()
    wait_for(lambda: served.metrics()["brprof_socket_connections"] == 0, "the hang-ups")
    wait_for(lambda: not children(served.process.pid), "the workers to be reaped")


def test_user_who_takes_all_they_can_starves_nobody(served, crowd):
    """Alice floods, and root's workers are stuck on answers that nobody reads."""
    for client in [crowd(served.connect(ALICE)) for _ in range(100)]:
        client.socket.setblocking(False)
        with suppress(OSError):
            client.socket.send(json.dumps({**request("Status"), "oneway": True}).encode().join(
                [b"\0"] * 200)[1:] + (json.dumps(request("GetProfile")).encode() + b"\0") * 5)
    for _ in range(12):
        crowd(served.connect()).send(request("GetProfile", more=True))
    wait_for(lambda: limits(served)["queries"] >= 6, "the queue")

    assert served.call("ListProcesses", BOB)["processes"] == []
    assert served.call("Status", BOB)["totals"]["samples"] == 210
    reached = limits(served)
    assert (reached["socket_connections"], reached["client_time"]) == (100 - 64, 0)


def stuck_worker(daemon, client):
    """The one that serves an answer which this client does not read."""
    wait_for(lambda: daemon.status() and not children(daemon.process.pid), "the writer's end")
    client.send(request("GetProfile", more=True))
    client.socket.recv(1)
    worker, = children(daemon.process.pid)
    return worker


@pytest.mark.parametrize("ending, counted", [
    (signal.SIGKILL, {"query_memory": 1}), (signal.SIGALRM, {"query_time": 1}), (None, {})])
def test_limit_that_ends_a_query_is_counted_though_the_client_left_first(served, ending, counted):
    """SIGKILL is how the kernel ends a worker when the service's memory runs out."""
    with served.connect() as client:
        worker = stuck_worker(served, client)
        with stopped(served):
            os.kill(worker, signal.SIGSTOP)  # or the hang-up would be its end
            wait_for(lambda: state_of(worker) == "T", "the worker to stop")
            client.socket.shutdown(socket.SHUT_RDWR)
            if ending:
                os.kill(worker, ending)
            os.kill(worker, signal.SIGCONT)
            wait_for(lambda: state_of(worker) == "Z", "its end")
    wait_for(lambda: not children(served.process.pid), "the worker to be reaped")
    assert served.status()["limits_reached"] == counted


def test_users_take_turns_for_a_worker_however_many_queries_each_has_waiting(daemon, recorded,
                                                                             crowd):
    """Three members of the group see all. Their answers stay unread, and so keep the workers."""
    def ask(uid, count):
        clients = [crowd(daemon.connect(User(uid, os.getgid()))) for _ in range(count)]
        for client in clients:
            client.send(request("GetProfile", more=True))
        return clients

    daemon.replay(recorded, "--group", grp.getgrgid(os.getgid()).gr_name)
    working = ask(64100, 6) + ask(64101, 2)
    for client in working:
        client.socket.recv(1)
    greedy = ask(64101, 3)
    wait_for(lambda: limits(daemon)["queries"] == 3, "the queue")
    modest, = ask(64102, 1)
    wait_for(lambda: limits(daemon)["queries"] == 4, "the queue")

    for client in working[:2]:
        client.socket.close()
    modest.socket.recv(1)
    wait_for(lambda: select.select([client.socket for client in greedy], [], [], 0)[0], "one more")
    assert limits(daemon)["client_time"] == 0


def test_500_on_http_are_all_answered_beside_slow_and_vanishing_ones(served, crowd):
    address = http_address(served)
    clients = [crowd(dial(address, SCRAPE[:20] if n % 3 == 1 else SCRAPE)) for n in range(CROWD)]
    for client in clients[2::3]:
        reset(client)
    for client in clients[::3]:
        assert b"\nbrprof_samples_total 210\n" in read_all(client)
    for client in clients[1::3]:
        client.sendall(SCRAPE[20:])
        assert b"\nbrprof_samples_total 210\n" in read_all(client)
    assert limits(served)["http_connections"] == 0
    wait_for(lambda: served.metrics()["brprof_http_connections"] == 1, "the hang-ups")


def test_client_that_hoards_http_connections_loses_its_own_and_scrapes_go_on(served, crowd):
    address = http_address(served)
    neighbour = crowd(socket.create_connection(address, PATIENCE, ("127.0.0.2", 0)))
    hoard = [crowd(dial(address, SCRAPE[:20])) for _ in range(1500)]
    assert limits(served)["http_connections"] >= 1500 - 1024
    with suppress(ConnectionResetError):
        assert hoard[0].recv(1) == b""
    neighbour.sendall(SCRAPE)
    assert b"\nbrprof_samples_total 210\n" in read_all(neighbour)


def test_answers_that_nobody_reads_take_bounded_memory(daemon, crowd):
    recording = running_app()
    for pid in range(1, 3000):
        recording.exec(f"name-{pid}", pid=pid)
        recording.sample([Entry(0x2000, 0x1000, cycles=5), Entry(0x900, 0x800)], pid=pid)
    daemon.replay(recording, "--breakdown", "comm", "--max-series", 10000)
    size, address = len(daemon.http("/metrics")[1]), http_address(daemon)
    with stopped(daemon):
        for _ in range((32 << 20) // size):
            client = crowd(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
            client.connect(address)
            client.sendall(SCRAPE)
    wait_for(lambda: "http_memory" in daemon.status()["limits_reached"], "a cut")
    assert b"\nbrprof_samples_total 2999\n" in daemon.http("/metrics")[1]


def test_each_address_has_a_share_of_the_pprof_requests(daemon, crowd):
    def ask(host, seconds=300):
        client = crowd(socket.create_connection(address, PATIENCE, (host, 0)))
        client.sendall(SCRAPE.replace(b"/metrics", b"/debug/pprof/profile?seconds=%d" % seconds))
        daemon.metrics()  # by then it has been taken
        return client

    address = http_address(daemon.replay(running_app(), "--pprof"))
    greedy = [ask("127.0.0.2") for _ in range(8)]
    assert limits(daemon)["pprof_requests"] == 8 - 4
    modest = [ask("127.0.0.3") for _ in range(4)]
    assert limits(daemon)["pprof_requests"] == 8 - 4
    assert read_all(ask("127.0.0.4")).startswith(b"HTTP/1.1 429")

    modest[0].close()
    assert read_all(ask("127.0.0.2")).startswith(b"HTTP/1.1 429")
    greedy[0].close()
    for host in "127.0.0.2", "127.0.0.4":
        ask(host)
    assert limits(daemon)["pprof_requests"] == 8 - 4 + 2


def test_flood_on_http_stops_neither_drains_nor_scrapes(daemon, tools):
    daemon.start("--pid", tools.start("cat").pid, *STACKS, "--drain-interval", "100ms")
    tools.start(sys.executable, "-S", "-c", FLOOD, *http_address(daemon))
    wait_for(lambda: daemon.metrics()["brprof_http_connections"] > 50, "the flood")
    wait_for_growth(daemon, "brprof_drains_total", 5)


def times_slept(pid):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("voluntary_"))


def test_http_out_of_descriptors_sleeps_between_tries_and_then_answers(daemon, recorded):
    """A loop that spun on the listener, which stays ready, would never sleep."""
    address = http_address(daemon.start("--replay", recorded))
    with daemon.connect() as client:
        client.call("Status")
        usual = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (0, usual[1]))
        with dial(address, SCRAPE) as scraper:
            before = times_slept(daemon.process.pid)
            wait_for(lambda: times_slept(daemon.process.pid) > before + 50, "the daemon's sleeps")
            assert not select.select([scraper], [], [], 0)[0]
            resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, usual)
            assert b"\nbrprof_samples_total 210\n" in read_all(scraper)


def test_stalled_clients_are_dropped_after_30_seconds_and_idle_ones_stay(daemon, recorded, crowd,
                                                                         meddler):
    """One of them trickles a request. The daemon's clock skips ahead, half a second at a time."""
    served = daemon.start("--replay", recorded, env=meddler.env)
    began = time.monotonic()
    idle, half, deaf, flooding, trickling = (crowd(served.connect()) for _ in range(5))
    half.socket.sendall(STATUS[:9])
    deaf.send(request("GetProfile", more=True))
    flooding.socket.sendall(STATUS * 1000)
    http = crowd(dial(http_address(served), SCRAPE[:20]))

    hang_ups = select.poll()
    for client in half.socket, deaf.socket, flooding.socket, trickling.socket, http:
        hang_ups.register(client, select.POLLRDHUP)
    left = 5
    while left:
        assert time.monotonic() - began < PATIENCE
        with suppress(ConnectionError):
            trickling.socket.send(b"x")
        served.metrics()  # wakes the daemon, which then looks at its timers
        meddler.knobs[meddler.SKIPPED] += 500
        for fd, _ in hang_ups.poll(10):
            assert time.monotonic() - began + meddler.knobs[meddler.SKIPPED] / 1000 > 29
            hang_ups.unregister(fd)
            left -= 1
    assert idle.call("Status")["limits_reached"]["client_time"] == 5
    assert served.metrics()["brprof_socket_stalled_total"] == 4
