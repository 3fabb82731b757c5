# SPDX-License-Identifier: BSD-2-Clause
"""/metrics agrees with the socket, adds up, and suits a real Prometheus."""

import http.client
import json
import socket
from contextlib import suppress

from harness.recording import Entry, running_app
from harness.waiting import PATIENCE, wait_for


def commands(count):
    """Command n has n samples, each with one mispredicted block of 5 cycles."""
    recording = running_app()
    for n in range(1, count + 1):
        recording.fork(n)
        recording.rename(f"command{n}", pid=n)
        recording.sample([Entry(0x2100, 0x2000, mispredicted=True, cycles=5),
                          Entry(0x1010, 0x2000, predicted=True)], pid=n, times=n)
    return recording


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def ask_prometheus(port, query):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    with suppress(ConnectionError):
        connection.request("GET", f"/api/v1/query?query={query}")
        response = connection.getresponse()
        return response.status == 200 and json.load(response)["data"]["result"]


def test_real_recording_has_the_same_totals_on_the_socket_and_in_the_metrics(
        daemon, tools, recordings):
    daemon.replay(recordings / "skl-lbr32-kernel-user.data", "--breakdown", "comm")
    metrics = daemon.metrics()
    for name, count in ("samples", 13), ("entries", 416), ("branches", 387):
        assert daemon.status()["totals"][name] == metrics[f"brprof_{name}_total"] == count
    assert metrics["brprof_mispredictions_total"] == 21
    dropped = metrics.by("brprof_dropped_total", "reason")
    assert {reason: count for reason, count in dropped.items() if count} == {"empty": 29}
    checked = tools.check("promtool", "check", "metrics", stdin=metrics.text.encode())
    assert checked.stdout + checked.stderr == ""


def test_prometheus_scrapes_it_and_answers_a_query(daemon, tools):
    target, port = daemon.replay(commands(3)).status()["listen"], free_port()
    job = {"job_name": "brprof", "scrape_interval": "1s", "static_configs": [{"targets": [target]}]}
    config = tools.write("prometheus.yml", json.dumps({"scrape_configs": [job]}))
    tools.start("prometheus", "--config.file", config, "--web.listen-address", f"127.0.0.1:{port}",
                "--storage.tsdb.path", tools.directory / "tsdb")
    [series] = wait_for(lambda: ask_prometheus(port, "brprof_branches_total"), "a scrape")
    assert series["value"][1] == "12"


def test_histogram_of_block_cycles_is_cumulative(daemon):
    recording, cycles = running_app(), [1, 3, 4, 100, 65535]
    for n in [0, *cycles]:
        recording.sample([Entry(0x2100, 0x2000, cycles=n), Entry(0x1010, 0x2000)])
    metrics = daemon.replay(recording).metrics()
    buckets = metrics.by("brprof_block_cycles_bucket", "le")
    assert buckets["+Inf"] == metrics["brprof_block_cycles_count"] == len(cycles)
    assert metrics["brprof_block_cycles_sum"] == sum(cycles)
    for limit in "1", "3", "7", "63", "127", "32767":
        assert buckets[limit] == sum(n <= int(limit) for n in cycles)
    assert "brprof_mispredictions_total" not in metrics
    assert '"app"' not in metrics.text


def check_breakdown(metrics):
    for name in "samples_total", "branches_total", "mispredictions_total", "block_cycles_sum":
        assert metrics[f"brprof_comm_{name}"] == metrics[f"brprof_{name}"] > 0


def test_names_beyond_the_cap_go_to_other_and_the_series_add_up(daemon):
    metrics = daemon.replay(commands(10), "--breakdown", "comm", "--max-series", 3).metrics()
    named = metrics.by("brprof_comm_samples_total", "comm")
    assert named.pop("other") == 55 - sum(named.values())
    assert len(named) == 3 and all(name == f"command{n:.0f}" for name, n in named.items())
    check_breakdown(metrics)


def test_idle_names_expire_and_the_series_still_add_up(daemon):
    daemon.replay(commands(3), "--breakdown", "comm", "--series-expiry", "100ms")
    wait_for(lambda: "command" not in daemon.metrics().text, "the names to expire")
    check_breakdown(daemon.metrics())


def test_live_daemon_reports_its_tables_and_its_cost(daemon, tools, spin):
    daemon.start("--pid", tools.start(spin, "main").pid, "--source", "stacks", "-F", 999)
    daemon.wait_for_samples(1)
    metrics = daemon.metrics()
    for name in "samples_total", "drains_total", "cpu_seconds_total", "resident_memory_bytes":
        assert metrics[f"brprof_{name}"] > 0
    assert 0 <= metrics["brprof_table_fill_ratio"] <= 1
    tools.check("promtool", "check", "metrics", stdin=metrics.text.encode())
    assert daemon.http("/missing")[0] == 404
    assert daemon.http("/metrics", "POST")[0] == 405
