# SPDX-License-Identifier: BSD-2-Clause
"""The overhead budget, the exclusions, and tables that are too small."""

import os
import re
import time
from contextlib import closing
from pathlib import Path

import pytest

from harness.daemon import Daemon
from harness.paths import CHECKOUT
from harness.profile import check_totals
from harness.varlink import request
from harness.waiting import wait_for
from .rig import (STACKS, Worker, bpf_objects, bpftool, limits, recording_of, settled_samples,
                  stopped, wait_for_history)

CPUS = sorted(os.sched_getaffinity(0))

needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="it needs two CPUs")


def work_and_count_periods(target):
    """Of 0.2 ms on a CPU. The timer runs on while a VM's host takes the CPU; CPU time does not."""
    def unqueued():
        _, queued, _ = Path(f"/proc/{target.pid}/schedstat").read_text().split()
        return time.monotonic_ns() - int(queued)

    start = unqueued()
    target.work()
    return (unqueued() - start) / 200_000


def test_rate_falls_to_fit_the_budget_and_the_counts_stay_comparable(tools, spin):
    """A sample every 0.2 ms of CPU time makes 7,500 in 1.5 s, at whatever rate they are taken."""
    target = Worker.start(tools, spin, "main=1500")
    with closing(Daemon(tools, budgeted=True)) as daemon:
        daemon.config.write_text("[sampling]\noverhead_budget = 0.001%\n")
        daemon.start("--pid", target.pid, "--source", "stacks", "--period", 200_000,
                     "--drain-interval", "50ms")
        daemon.process.wait_for_output("the rate can go no lower")
        assert "over its budget of 0.001%; sampling at 1/64" in daemon.process.stderr
        periods = work_and_count_periods(target)
        scaled = settled_samples(daemon)
        wait_for_history(daemon, scaled)

        metrics, profile = daemon.metrics(), daemon.profile()
        assert 0.6 * 7500 < scaled < 1.4 * periods
        assert scaled == 64 * metrics["brprof_samples_taken_total"] == profile.stacks().total()
        assert metrics["brprof_slowdown"] == 64 and limits(daemon)["overhead_budget"]
        assert metrics["brprof_overhead_ratio"] > metrics["brprof_overhead_budget_ratio"] == 1e-5
        assert profile.json["scaled"] and [
            (window["slowdown"], window["totals"]["samples"], window["mean_period"] // 10**7)
            for window in profile.json["windows"] if window["totals"]["samples"]
        ] == [(64, scaled // 64, 1)]
        assert tools.export("--socket", daemon.socket).totals["samples"] == scaled
        assert "slowed to 1/64" in tools.brprof("status", "--socket", daemon.socket).stdout

        daemon.reload("[sampling]\noverhead_budget = 100%\n")
        daemon.process.wait_for_output("at the full rate again")
        periods = work_and_count_periods(target)
        assert 0.6 * 7500 < settled_samples(daemon) - scaled < 1.4 * periods


@pytest.mark.unprivileged
@pytest.mark.parametrize("option, value", [
    ("overhead-budget", "1"), ("overhead-budget", "nan%"), ("overhead-budget", "101%"),
    ("exclude-cpus", "3-1"), ("exclude-cpus", "1-"), ("exclude-cpus", "9000"),
    ("exclude-cgroups", "/"), ("exclude-cgroups", "a/../b"), ("exclude-units", "web*"),
    ("exclude-units", "web,\xa0db"), ("exclude-units", "web;db"),
    ("exclude-units", "a/b"), ("exclude-units", ",".join(f"u{n}" for n in range(33))),
], ids=lambda text: text[:20])
def test_wrong_setting_is_named(tools, option, value):
    assert option in tools.run(tools.brprofd_path, f"--{option}", value).complaint(2)


def sampled_comms(daemon, workers):
    for worker in workers:
        worker.work()
    wait_for_history(daemon, settled_samples(daemon))
    return {process["comm"] for process in daemon.profile().processes}


def named_worker(cgroup, spin, below, name, *before):
    return Worker(cgroup.start(below, *before, spin, f"name={name}", *Worker.command(spin)[1:]))


def test_excluded_cgroups_and_units_are_never_sampled_even_if_made_later(daemon, spin, cgroup):
    daemon.start("--cgroup", cgroup.path, *STACKS, "--exclude-units", "secret, batch.slice",
                 "--exclude-cgroups", f"{cgroup.path}/private/")
    places = {"private": "x1", "private/deep/down": "x2", "a.slice/secret.service/sub": "x3",
              "batch.slice/job.service": "x4", "privateer": "kept1", "other/private": "kept2",
              "secret.scope": "kept3"}
    workers = [named_worker(cgroup, spin, below, name) for below, name in places.items()]
    assert sampled_comms(daemon, workers) - {"sh", "spin"} == {"kept1", "kept2", "kept3"}
    assert not daemon.profile().pids() & {worker.pid for worker in workers[:4]}


def test_reload_excludes_a_unit_from_sampling_and_from_captures(daemon, spin, cgroup):
    worker = named_worker(cgroup, spin, "web.service", "web")
    daemon.start("--cgroup", cgroup.path, *STACKS)
    assert sampled_comms(daemon, [worker]) == {"web"}
    assert "reloaded" in daemon.reload("[sampling]\nexclude_units = web\n")
    before = settled_samples(daemon)
    with daemon.connect() as client:
        number = client.exchange(request("Capture", True, source="stacks"))["parameters"]["capture"]
        worker.work()
    assert settled_samples(daemon) == before
    assert daemon.profile(capture=number).totals["samples"] == 0


@needs_two_cpus
@pytest.mark.parametrize("options, isolated, comms", [
    (("--exclude-cpus", CPUS[0]), "", {"second"}), ((), CPUS[0], {"second"}),
    (("--exclude-isolated", "no"), CPUS[0], {"first", "second"}),
], ids=["by number", "isolated", "isolated but wanted"])
def test_excluded_cpu_has_no_event(daemon, tools, spin, cgroup, options, isolated, comms):
    workers = [named_worker(cgroup, spin, name, name, "taskset", "-c", cpu)
               for name, cpu in zip(("first", "second"), CPUS)]
    daemon.adopt(tools.start(
        "unshare", "--mount", "sh", "-c",
        'mount --bind "$0" /sys/devices/system/cpu/isolated && exec "$@"',
        tools.write("isolated", f"{isolated}\n"),
        *daemon.command("--cgroup", cgroup.path, *STACKS, *options)))
    assert sampled_comms(daemon, workers) == comms
    assert daemon.status()["cpus"] == os.cpu_count() - 2 + len(comms)


def test_excluding_every_cpu_is_refused(daemon, tools):
    command = daemon.command("--pid", os.getpid(), "--exclude-cpus", "0-8191")
    assert "every CPU" in tools.run(*command).complaint()


def warm_up(daemon, worker):
    """Stacks are whole, and so differ, only once their files have unwind tables."""
    wait_for(lambda: worker.work() or daemon.profile().samples_in("wander"), "whole stacks")


def test_process_that_never_repeats_itself_leaves_room_for_the_others(daemon, spin, cgroup):
    greedy = Worker(cgroup.start("greedy", *Worker.command(spin, "wander=100")))
    modest = Worker(cgroup.start("modest", *Worker.command(spin, "main=20")))
    daemon.start("--cgroup", cgroup.path, *STACKS, "--memory", "256K")
    warm_up(daemon, greedy)
    with stopped(daemon):
        for _ in range(6):
            greedy.work()
        modest.work()
    wait_for_history(daemon, settled_samples(daemon))
    profile = daemon.profile()
    assert profile.process(pid=greedy.pid)["totals"]["lost"]["stacks_lost"] > 0
    process = profile.process(pid=modest.pid)
    assert sum(stack["samples"] for stack in process["stacks"]) == process["totals"]["samples"] > 0
    assert limits(daemon)["process_share"]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="look-ahead needs x86-64")
def test_tables_a_tenth_of_the_size_needed_balance_and_recover(daemon, spin, cgroup):
    """A table holds 32 KiB, and ten steps make 1,000 stacks of 500 bytes."""
    target = Worker(cgroup.start("large", *Worker.command(spin, "wander=100")))
    small = Worker(cgroup.start("small", *Worker.command(spin, "main=10")))
    daemon.start("--cgroup", cgroup.path, "--source", "lookahead", "-F", 999, "--memory", "64K")
    warm_up(daemon, target)
    with stopped(daemon):
        for _ in range(10):
            target.work()
    wait_for_history(daemon, settled_samples(daemon))
    full, profile = daemon.status()["totals"], daemon.profile()
    check_totals(full)
    assert full["lost"]["stacks_lost"] > 500 and full["dropped"]["table_full"]
    assert full["samples"] == profile.stacks().total() + full["lost"]["stacks_lost"]

    def after_small_work():
        small.work()
        settled_samples(daemon)
        totals = daemon.status()["totals"]
        return totals if totals["branches"] > full["branches"] else None

    later = wait_for(after_small_work, "branches")
    check_totals(later)
    assert later["dropped"] == full["dropped"]
    assert later["lost"]["stacks_lost"] == full["lost"]["stacks_lost"]


def test_every_limit_is_documented(daemon):
    table = (CHECKOUT / "docs" / "operations.md").read_text().partition("\n## Limits")[2]
    documented = re.findall(r"^\| `(\w+)` \|", table.partition("\n#")[0], re.M)
    assert sorted(documented) == sorted(limits(daemon.replay(recording_of(1))))


@pytest.mark.parametrize("memory, options, taken", [
    ("256M", ("-F", 1), 64), ("16M", ("-F", 1), 8), ("4M", ("-F", 1), 4),
    ("16M", ("-F", 1, "--callers", "all"), 16), ("16M", ("-F", 9999), 16),
], ids=["low rate", "modest budget", "small budget", "all callers", "high rate"])
def test_tables_take_from_a_quarter_to_all_of_their_budget(tools, daemon, memory, options, taken):
    daemon.start("--pid", tools.start("cat").pid, "--memory", memory, *options)
    held = bpf_objects(daemon.process.pid)
    tables, = (item for item in bpftool(tools, "map")
               if ("map", item.get("id")) in held and item["name"] == "tables")
    assert tables["bytes_value"] * tables["max_entries"] == taken << 20
    assert daemon.metrics()["brprof_table_memory_bytes"] == taken << 20
