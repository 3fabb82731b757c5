# SPDX-License-Identifier: BSD-2-Clause
"""The varlink socket: its methods, its framing, and clients that misbehave."""

import json
import socket
from collections import Counter
from contextlib import closing, suppress

import pytest

from harness.daemon import Daemon
from harness.profile import Profile, address
from harness.recording import PID, Entry, running_app
from harness.users import ALICE
from harness.varlink import request

MIB = 1 << 20
WIDE_EDGES = 3200
TOTALS = {"samples": 110, "entries": 20 + WIDE_EDGES, "branches": 10 + WIDE_EDGES,
          "dropped": {"empty": 10}}
STATUS = b'{"method":"io.brprof.Status"}'


@pytest.fixture(scope="module")
def served(module_tools):
    """PID has one hot edge, and process 7 a profile too large for a socket's buffer."""
    recording = running_app()
    recording.sample([Entry(0x2100, 0x2000), Entry(0, 0)], times=10)
    recording.fork(7)
    recording.exec("wide", pid=7)
    recording.map(0x10000, 0x100000, "/nowhere/wide", pid=7, build_id="feedface")
    for first in range(0, WIDE_EDGES, 32):
        recording.sample([Entry(0x20000 + n, 0x10000) for n in range(first, first + 32)], pid=7)
    with closing(Daemon(module_tools)) as daemon:
        yield daemon.replay(recording)


def four_totals(answer):
    return {name: answer["totals"][name] for name in TOTALS}


def test_status_has_the_source_and_the_totals(served, tools):
    printed = json.loads(tools.brprof("status", "--json", "--socket", served.socket).stdout)
    for status in served.status(), printed:
        assert (status["source"], four_totals(status)) == ("replay", TOTALS)
    assert "3,210" in tools.brprof("status", "--socket", served.socket).stdout


@pytest.mark.parametrize("filters, pids", [
    ({}, [7, PID]), ({"pid": 7}, [7]), ({"comm": "app"}, [PID]), ({"exe": "/nowhere/wide"}, [7]),
    ({"build_id": "FEEDFACE"}, [7]), ({"unit": "web"}, []), ({"container": "abc"}, []),
    ({"since": "1h"}, [7, PID]), ({"until": "1h"}, []), ({"pid": 7, "comm": "app"}, []),
], ids=str)
def test_processes_are_filtered_and_come_busiest_first(served, filters, pids):
    processes = served.call("ListProcesses", **filters)["processes"]
    assert [process["pid"] for process in processes] == pids


def test_hot_branches_come_hottest_first_up_to_the_limit(served):
    branches = served.call("HotBranches", limit=3)["branches"]
    assert [branch["count"] for branch in branches] == [10, 1, 1]
    assert (address(branches[0]["from"]), branches[0]["comm"]) == (0x2100, "app")


def test_streamed_profile_has_what_a_single_reply_and_the_export_have(served, tools):
    with served.connect() as client:
        head, *rest = client.stream("GetProfile")
        assert client.call("Status")["source"] == "replay"
    pieces = [piece for reply in rest for piece in reply["processes"]]
    assert Counter(piece["pid"] for piece in pieces)[7] > 1
    assert four_totals(head) == TOTALS
    edges = Profile({**head, "processes": pieces}).counts("edges")
    assert edges == served.profile().counts("edges")
    assert edges == tools.export("--socket", served.socket).counts("edges")
    assert tools.export("--socket", served.socket, "--comm", "app").pids() == {PID}


def test_service_describes_itself(served):
    assert "io.brprof" in served.call("org.varlink.service.GetInfo")["interfaces"]
    answer = served.call("org.varlink.service.GetInterfaceDescription", interface="io.brprof")
    assert "method Status()" in answer["description"]


@pytest.mark.parametrize("producer", ["echo '%s'", "printf '%s'", "jq -n '%s'"])
def test_socat_and_jq_are_enough(served, tools, producer):
    line = producer % '{"method":"io.brprof.HotBranches"}'
    result = tools.check("sh", "-c", f"{line} | socat -t 60 - UNIX:{served.socket}"
                         " | jq .parameters.totals.samples")
    assert result.stdout == "110\n"


@pytest.mark.parametrize("terminator", [b"\0", b"\n"], ids=["NUL", "newline"])
def test_requests_sent_at_once_are_answered_in_order_and_oneway_ones_not(served, terminator):
    requests = [request("ListProcesses"), {**request("Status"), "oneway": True},
                request("HotBranches"), request("Status")]
    with served.connect(terminator=terminator) as client:
        client.send(terminator.join(json.dumps(message).encode() for message in requests))
        for field in "processes", "branches", "uptime":
            assert field in client.receive()["parameters"]


@pytest.mark.parametrize("message, error", [
    (b"hello", "BadRequest"), (b"[]", "BadRequest"), (b"{}", "BadRequest"), (b"", "BadRequest"),
    (b'{"method":', "BadRequest"), (b"\xff\xfe", "BadRequest"), (b"[" * 9999, "BadRequest"),
    (STATUS + b"junk", "BadRequest"), ({**request("Status"), "parameters": 1}, "BadRequest"),
    (request("Nothing"), "MethodNotFound"), (request("a.b.C"), "InterfaceNotFound"),
    (request("GetProfile", pid=-1), "InvalidParameter"),
    (request("GetProfile", since="soon"), "InvalidParameter"),
    (request("GetProfile", colour="red"), "InvalidParameter"),
    (request("HotBranches", limit=0), "InvalidParameter"),
    (request("Download"), "ExpectedMore"),
], ids=lambda value: ascii(value)[:70])
def test_bad_request_gets_an_error_and_the_connection_goes_on(served, message, error):
    with served.connect() as client:
        assert client.exchange(message)["error"].endswith(f".{error}")
        assert four_totals(client.call("Status")) == TOTALS


def test_request_may_have_1_mib_and_no_more(served):
    with served.connect() as client:
        assert "error" not in client.exchange(STATUS.ljust(MIB))
        assert "1 MiB" in client.exchange(STATUS.ljust(MIB + 1))["parameters"]["reason"]
    with served.connect() as client:
        assert client.exchange(b"x" * (3 * MIB))["error"] == "io.brprof.BadRequest"


def test_clients_that_never_read_or_never_finish_hold_nobody_up(served):
    with served.connect() as streaming, served.connect() as flooding, served.connect() as slow:
        streaming.send(request("GetProfile", more=True))
        assert streaming.socket.recv(1, socket.MSG_PEEK) == b"{"
        slow.socket.sendall(STATUS[:9])
        flooding.socket.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                flooding.socket.send((STATUS + b"\0") * 1000)
        assert served.profile(pid=PID).totals["samples"] == 10
        assert served.metrics()["brprof_samples_total"] == TOTALS["samples"]
        assert four_totals(slow.exchange(STATUS[9:])["parameters"]) == TOTALS


def test_user_who_hoards_connections_is_refused_and_root_is_not(served):
    clients = [served.connect(ALICE) for _ in range(100)]
    assert clients[-1].receive()["error"] == "io.brprof.Busy"
    assert four_totals(served.status()) == TOTALS
    for client in clients:
        client.socket.close()
