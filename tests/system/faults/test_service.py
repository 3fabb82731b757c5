# SPDX-License-Identifier: BSD-2-Clause
"""Units and containers, and loading BPF while serving."""

import re
import signal
from pathlib import Path

import pytest

from harness.varlink import request
from harness.waiting import wait_for
from .rig import STACKS, Worker, limits, settled_samples, wait_for_growth, wait_for_history

CONTAINER = "0123456789abcdef" * 4


def test_metrics_and_queries_tell_units_and_containers_apart(daemon, tools, spin, cgroup):
    own = Path("/proc/self/cgroup").read_text()
    if re.search(r"^0::/(?!([^/]+\.slice/?)*$)", own, re.M):
        pytest.skip("the tests run within a unit, which would be that of every process")
    units = "web.service", f"docker-{CONTAINER}.scope", "late.service"
    web, box, late = (Worker(cgroup.start(unit, *Worker.command(spin))) for unit in units)
    daemon.start("--cgroup", cgroup.path, *STACKS, "--breakdown", "unit", "--max-series", 2)
    for worker in web, box, late:
        worker.work()
        wait_for_history(daemon, settled_samples(daemon))

    samples = [daemon.profile(pid=worker.pid).totals["samples"] for worker in (web, box, late)]
    assert daemon.metrics().by("brprof_unit_samples_total", "unit") == dict(
        zip((*units[:2], "other"), samples))
    assert limits(daemon)["series"]
    for name, value, pids in (("unit", "web", {web.pid}), ("unit", "late.service", {late.pid}),
                              ("unit", "we", set()), ("container", CONTAINER[:12], {box.pid}),
                              ("container", "feed", set())):
        assert daemon.profile(**{name: value}).pids() == pids
        assert tools.export("--socket", daemon.socket, f"--{name}", value).pids() == pids


def test_counters_key_asks_for_the_hardware_and_a_refusal_keeps_the_old_source(daemon, tools, spin):
    daemon.config.write_text("[sampling]\nsource = stacks\n")
    daemon.start("--pid", Worker.start(tools, spin).pid)
    assert "need the source hardware, not stacks" in daemon.reload(
        "[sampling]\nsource = stacks\ncounters = branch-misses\n")
    assert re.search("hardware|counters", daemon.reload("[sampling]\ncounters = r1,r2,r3,r4,r5\n"))
    assert daemon.metrics()["brprof_failed_reloads_total"] == 2
    assert daemon.status()["source"] == "stacks"


@pytest.fixture
def held(daemon, tools, spin, meddler):
    """A daemon whose next load of BPF takes until `release`."""
    daemon.config.write_text("[sampling]\nfrequency = 77\n")
    daemon.start("--pid", Worker.start(tools, spin).pid, "--source", "stacks",
                 "--drain-interval", "20ms", env=meddler.env)
    meddler.knobs[meddler.HOLD_LOADS] = 1
    yield daemon
    release(meddler)


def release(meddler):
    meddler.knobs[meddler.HOLD_LOADS] = 0


def see_it_serve_during_the_load(daemon, meddler):
    wait_for(lambda: meddler.knobs[meddler.LOADS_HELD], "the load")
    wait_for_growth(daemon, "brprof_drains_total", 3)
    assert daemon.status()["frequency"] == daemon.profile().json["windows"][0]["frequency"] == 77


def test_slow_reload_holds_up_nothing_and_a_later_one_replaces_it(held, meddler):
    for frequency in 88, 99:
        held.config.write_text(f"[sampling]\nfrequency = {frequency}\n")
        held.process.signal(signal.SIGHUP)
        see_it_serve_during_the_load(held, meddler)
    release(meddler)
    held.process.wait_for_output("reloaded")
    assert held.status()["frequency"] == 99


def test_capture_that_is_still_loading_holds_up_nothing_and_can_be_called_off(held, meddler):
    capture = request("Capture", source="stacks", duration="10ms")
    with held.connect() as leaving, held.connect() as paused:
        leaving.send(capture)
        see_it_serve_during_the_load(held, meddler)
        paused.send(capture)
        wait_for(lambda: held.status()["captures"] == 2, "the second capture")
        leaving.socket.close()
        wait_for(lambda: held.status()["captures"] == 1, "the hang-up")
        held.call("Pause", duration="1ms")
        assert paused.receive()["error"] == "io.brprof.Busy"
        release(meddler)
        wait_for(lambda: "suspended" not in held.status(), "the end of the pause")
        assert paused.exchange(capture)["parameters"]["ended"] == "duration"
