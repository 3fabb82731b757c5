# SPDX-License-Identifier: BSD-2-Clause
"""Spans, sizes and times, as people and logs write them."""

import json
import random
import re
import socket
import time
from datetime import datetime, timezone

import pytest

from harness.recording import Entry, running_app
from harness.varlink import request
from harness.waiting import PATIENCE

BERLIN = {"TZ": "Europe/Berlin"}
UNITS = ("us usec µs ms msec s sec second seconds m min minute minutes h hr hour hours "
         "d day days w week weeks M month months y year years").split()


def asked_since(tools, text, env=BERLIN):
    """The nanoseconds since 1970 that `report --since` asks a daemon for."""
    path = tools.directory / "listener"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        listener.settimeout(0.01)
        process = tools.start(tools.brprof_path, "report", "--socket", path, "--since", text,
                              env=env)
        while True:
            assert process.running, process.stderr
            try:
                connection, _ = listener.accept()
                break
            except TimeoutError:
                pass
    path.unlink()
    with connection:
        connection.settimeout(PATIENCE)
        since = json.loads(connection.recv(4096).rstrip(b"\0"))["parameters"]["since"]
    process.wait()
    return int(re.sub("[@.]", "", since))


def gnu_date(tools, text, env=BERLIN):
    return int(tools.check("date", "-d", text, "+%s%N", env=env).stdout)


def drawn_spans():
    draw = random.Random(14)
    for _ in range(20):
        yield draw.choice(["", " "]).join(
            f"{draw.choice(['1', '2', '12', '1.5', '0.25'])}{draw.choice(['', ' '])}{unit}"
            for unit in draw.sample(UNITS, draw.randint(1, 3)))


@pytest.mark.unprivileged
@pytest.mark.parametrize("span", ["1M", "1m", "30 minutes", "1 week", "1h30m", *drawn_spans()])
def test_span_is_as_long_as_systemd_says(tools, span):
    answer = tools.check("systemd-analyze", "timespan", span).stdout
    length = 1000 * int(re.search(r"s: (\d+)\n", answer)[1])
    before = time.time_ns()
    since = asked_since(tools, f"{span} ago")
    assert before <= since + length <= time.time_ns()


@pytest.mark.unprivileged
@pytest.mark.parametrize("text, for_date", [(text, text) for text in (
    "2026-12-29T14:05:00.000Z", "2026-12-29t14:05:00.123456789z", "2026-12-29T14:05:00+05:30",
    "2026-12-29 14:05:00,250 -0800", "2026-12-29 14:05 UTC", "2026-07-01", "2026/07/01 9:05",
    "20261229", "Tue, 29 Dec 2026 14:05:00 GMT", "Tue 2026-12-29 14:05:00 CET",
    "Tue Dec 29 02:05:00 PM CET 2026", "December 29, 2026 14:05", "2026-10-25 02:30 CEST",
    "2026-10-25 02:30 CET", "2026-10-25 02:30+01:00", "2026-10-25 03:00", "2028-02-29", "@5.5")] + [
    ("20261229T140500Z", "2026-12-29 14:05Z"), ("20261229140500", "2026-12-29 14:05"),
    ("29/Dec/2026:14:05:00 +0000", "2026-12-29 14:05Z"), ("1798553100123", "@1798553100.123"),
    ("2026-12-29 14:05:00.5 -0500 EST", "2026-12-29 19:05:00.5Z"),
    ("1798553100123456", "@1798553100.123456"), ("1798553100", "@1798553100"),
])
def test_time_is_the_one_that_date_reads(tools, text, for_date):
    assert asked_since(tools, text) == gnu_date(tools, for_date)


@pytest.mark.unprivileged
@pytest.mark.parametrize("text, for_date", [
    ("yesterday", "yesterday 0:00"), ("Today", "0:00"), ("yesterday 14:05", "yesterday 14:05"),
    ("14:05", "14:05"), ("Jan  1 00:00:07", "Jan 1 00:00:07")])
def test_time_counts_from_today(tools, text, for_date):
    noon = {"TZ": f"NOON{datetime.now(timezone.utc).hour - 12:+}"}
    assert asked_since(tools, text, noon) == gnu_date(tools, for_date, noon)


@pytest.mark.unprivileged
def test_day_without_a_midnight_begins_when_the_clocks_have_changed(tools):
    santiago = {"TZ": "America/Santiago"}
    assert asked_since(tools, "2022-09-11", santiago) == gnu_date(tools, "2022-09-11 04:00Z")


@pytest.mark.unprivileged
@pytest.mark.parametrize("text, fix", [
    ("30", "30d"), ("2026", "YYYY-MM-DD"), ("01/02/2026", "YYYY-MM-DD"), ("1.2.26", "YYYY-MM-DD"),
    ("01022026", "YYYY-MM-DD"), ("202624120000", "YYYY-MM-DD"), ("1h30", "24h"), ("1H30M", "24h"),
    ("2026-10-25 02:30", "twice here, as the clocks change; add +02:00 or +01:00"),
    ("2026-03-29 02:30", "skipped"), ("2026-12-29 14:05 CST", "offset"),
    ("2026-02-29", "no such day"), ("Mon 2026-12-29", "weekday"),
    ("2026-12-29 14:05 UTC+1", "+01:00"),
])
def test_ambiguous_time_is_refused_with_the_fix(tools, text, fix):
    for command in (("report", "--since", text), ("diff", "--before", f"{text}.."),
                    ("fleet", "expire", "--before", text)):
        complaint = tools.try_brprof(*command, env=BERLIN).complaint(2)
        assert f"'{text}'" in complaint and fix in complaint


@pytest.mark.unprivileged
def test_fleet_does_not_expire_by_minutes_that_may_be_months(tools):
    assert "6M for months" in tools.try_brprof("fleet", "expire", "--before", "6m").complaint(2)
    for text in "6M", "6 months", "6min":
        assert "give the URL" in tools.try_brprof("fleet", "expire", "--before", text).complaint(2)


@pytest.mark.unprivileged
@pytest.mark.parametrize("line, fix", [
    ("max_age = 30", "30d"), ("max_age = 121M", "M for months"), ("max_age = 1d12", "units"),
    ("merge_after = 10", "10min"), ("flush_interval = 1M", "m for minutes"),
    ("max_size = 500", "500M"), ("max_size = 100000", "needs a unit"),
    ("max_size = 1.500 MB", "thousands"), ("max_size = 1,5G", "units"),
])
def test_limit_that_could_be_misread_is_refused_with_the_fix(daemon, tools, line, fix):
    daemon.config.write_text(f"[history]\n{line}\n")
    complaint = tools.run(*daemon.command("--replay", "unread")).complaint()
    assert "line 2" in complaint and fix in complaint


@pytest.mark.unprivileged
@pytest.mark.parametrize("line", ["max_age = 120M", "max_age = 1 week", "merge_after = 1h30m",
                                  "max_size = 1m", "max_size = 1.5Gi", "flush_interval = 30"])
def test_plain_limit_is_taken(daemon, tools, line):
    daemon.config.write_text(f"[history]\n{line}\n")
    assert "unread" in tools.run(*daemon.command("--replay", "unread")).complaint()


def test_socket_and_pprof_route_take_the_same_forms(daemon):
    recording = running_app()
    recording.sample([Entry(0x1010, 0x1000)], times=3)
    daemon.replay(recording, "--pprof")
    assert daemon.profile(since="yesterday", until="2100-01-01T00:00:00.0Z").totals["samples"] == 3
    assert daemon.profile(until="1h30m").totals["samples"] == 0
    assert daemon.profile(until="@0").totals["samples"] == 0
    with daemon.connect() as client:
        assert client.exchange(request("GetProfile", since=30))["parameters"] == {
            "parameter": "since"}
    assert daemon.http("/debug/pprof/profile?seconds=1s")[0] == 200
