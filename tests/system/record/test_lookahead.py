# SPDX-License-Identifier: BSD-2-Clause
"""The look-ahead source, from the timer to the outputs."""

import json
import platform
import re
from collections import Counter

import pytest

from harness.paths import PROGRAMS
from harness.profile import symbols
from harness.waiting import wait_for
from harness.workloads import compile_c

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="look-ahead is for x86-64")

LOOKAHEAD = ("--source", "lookahead")
FOREVER = "100000000"
BUILDS = {
    "frame pointers": ("-O0",),
    "optimized": ("-O2", "-fomit-frame-pointer", "-fno-ipa-cp"),
}


@pytest.fixture(scope="module")
def paths(programs):
    return compile_c(PROGRAMS / "paths.c", programs / "paths")


def edges_into(profile, function):
    return [edge for edge in profile.all("edges")
            if edge["type"] == "call" and edge["to"].get("symbol") == function]


def calls_of(profile, function):
    return sum(edge["count"] for edge in edges_into(profile, function))


def test_branches_come_in_the_ratio_of_the_source(tools, paths):
    profile = tools.record(*LOOKAHEAD, "--", paths, "ratio", "500")
    assert calls_of(profile, "left") / calls_of(profile, "right") == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.slow
def test_branches_are_counted_under_their_true_callers(tools, build):
    program = compile_c(PROGRAMS / "paths.c", tools.directory / "paths", *BUILDS[build])
    profile = tools.record(*LOOKAHEAD, "--", program, "callers", "700")

    for side in ("left", "right"):
        callers = Counter()
        for edge in edges_into(profile, side):
            for part in edge["by_caller"]:
                callers[tuple(symbols(part["callers"][:1]))] += part["count"]
        assert callers.total() > 500
        assert callers[(f"wants_{side}",)] >= 0.99 * callers.total()


@pytest.mark.slow
def test_work_with_the_period_of_the_timer_does_not_alias(tools, paths):
    profile = tools.record(*LOOKAHEAD, "-F", "1000", "--", paths, "phases", "1000")
    left, right = calls_of(profile, "left"), calls_of(profile, "right")
    assert 0.3 < left / (left + right) < 0.7


@pytest.mark.parametrize("option, depth", [((), 128), (("--depth", "16"), 16)])
def test_a_trace_has_the_depth_that_was_asked_for(tools, paths, option, depth):
    profile = tools.record(*LOOKAHEAD, *option, "--", paths, "ratio", "200")
    traces = profile.json["traces"]

    assert profile.json["windows"][0]["depth"] == depth
    assert traces["branches"] == profile.totals["entries"]
    assert 0.9 * depth <= traces["branches"] / traces["count"] <= depth
    assert sum(traces["ends"].values()) == profile.totals["samples"]


@pytest.mark.parametrize("option, stride", [((), 4), (("--trace-every", "1"), 1),
                                            (("--trace-every", "10"), 10)])
def test_one_sample_in_so_many_is_traced_and_each_has_a_stack(tools, paths, option, stride):
    profile = tools.record(*LOOKAHEAD, *option, "-F", 9999, "--", paths, "ratio", "300")
    traces, samples = profile.json["traces"], profile.totals["samples"]
    passed = traces["ends"].get("not_drawn", 0)

    assert traces["count"] + passed + traces["ends"].get("kernel_mode", 0) == samples
    assert sum(stack["samples"] for stack in profile.all("stacks")) == samples
    # This is five standard deviations of the mean of so many gaps.
    margin = 3 * (stride - 1) / traces["count"] ** 0.5 + 0.1 * (stride > 1)
    assert 1 + passed / traces["count"] == pytest.approx(stride, abs=1.1 * margin)


def test_a_trace_weighs_as_much_more_as_there_are_fewer(tools, paths):
    def weight_of_a_sample(stride):
        profile = tools.record(*LOOKAHEAD, "--trace-every", stride, "-F", 4999, "--",
                               paths, "ratio", "300")
        return sum(edge["weight"] for edge in profile.all("edges")) / profile.totals["samples"]

    # The bounds lie halfway, as factors, to a weight that had the stride twice or not at all.
    assert 1 / 5 < weight_of_a_sample(25) / weight_of_a_sample(1) < 5


@pytest.mark.parametrize("depth", ["15", "129"])
def test_a_depth_out_of_range_is_refused(tools, depth):
    assert "16 to 128" in tools.try_brprof("record", "--depth", depth, "--", "true").complaint(2)


def test_outputs_say_looked_ahead_and_invent_no_mispredictions_or_cycles(tools, paths):
    profile = tools.record(*LOOKAHEAD, "--", paths, "ratio", "200")
    report = tools.brprof("report", "--verbose", "-i", tools.profile_path).stdout

    assert profile.json["source"] == "lookahead" and profile.json["predicted"] is True
    assert "works branches out" in profile.log and "looked ahead, not recorded" in report
    assert not re.search(r"\bpredicted", profile.log + report)
    assert "Mispredicted" not in report and "Cycles" not in report
    for item in [profile.totals, *profile.all("edges"), *profile.all("ranges"),
                 *profile.all("stacks")]:
        assert not {"mispredicted", "predicted", "cycles"} & set(item)


def test_auto_takes_the_first_source_that_doctor_approves(tools):
    verdicts = [line.split()[:2] for line in tools.brprof("doctor").stdout.splitlines()]
    hardware = ["hardware", "yes,"] in verdicts
    profile = tools.record("--", "true")

    assert profile.json["source"] == ("hardware" if hardware else "lookahead")
    assert ("not hardware: " in profile.log) != hardware


def test_samples_in_the_kernel_get_stacks_only(tools):
    profile = tools.record(*LOOKAHEAD, "--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M",
                           "count=100")
    in_kernel = [stack for stack in profile.all("stacks")
                 if stack["frames"][0]["context"] == "kernel"]

    assert sum(stack["samples"] for stack in in_kernel) == \
        profile.json["traces"]["ends"]["kernel_mode"] > 10
    assert not any(stack.get("branches") for stack in in_kernel)


@pytest.mark.slow
def test_the_traces_of_a_running_process_are_served(tools, daemon, paths):
    program = tools.start(paths, "ratio", FOREVER)
    wait_for(lambda: open(f"/proc/{program.pid}/comm").read() == "paths\n", "the exec")
    daemon.start(*LOOKAHEAD, "-F", "999", "--pid", str(program.pid))
    wait_for(lambda: daemon.status()["totals"]["branches"] > 5000, "branches")
    daemon.call("Pause", duration="1h")
    wait_for(lambda: daemon.status()["totals"].get("lost", {}).get("gap_milliseconds"), "a drain")
    status, metrics = daemon.status(), daemon.metrics()
    stops = metrics.by("brprof_lookahead_stops_total", "reason")

    assert status["predicted"] is True
    assert {name: count for name, count in stops.items() if count} == status["traces"]["ends"]
    assert sum(stops.values()) == metrics["brprof_samples_total"]
    assert metrics["brprof_lookahead_trace_branches_sum"] == metrics["brprof_branches_total"]
    assert "brprof_mispredictions_total" not in metrics
    assert "brprof_block_cycles_count" not in metrics
    tools.check("promtool", "check", "metrics", stdin=metrics.text.encode())
    assert "complete" in tools.brprof("status", "--socket", daemon.socket).stdout


def settle_all_programs(tools, daemon):
    """Moves each account that has been charged far ahead, as an hour of traces would."""
    def bpftool(*words):
        return tools.check("/usr/sbin/bpftool", "--json", "map", *words).stdout

    descriptors = tools.run("grep", "-rhs", "", f"/proc/{daemon.process.pid}/fdinfo").stdout
    accounts, = (number for number in set(re.findall(r"map_id:\t(\d+)", descriptors))
                 if "lookahead_acc" in bpftool("show", "id", number))
    charged = [entry["key"] for entry in json.loads(bpftool("dump", "id", accounts))
               if set(entry["value"]) != {"0x00"}]
    for key in charged:
        bpftool("update", "id", accounts, "key", *key, "value", *["127"] * 8)
    return len(charged)


@pytest.mark.slow
def test_the_daemon_traces_a_settled_program_less_often(tools, daemon, paths):
    def stops():
        return Counter(daemon.metrics().by("brprof_lookahead_stops_total", "reason"))

    def stride_of_the_next(traces):
        # A drain may still bring older samples, so the count begins after one.
        before = stops()
        wait_for(lambda: (stops() - before)["complete"], "a drain")
        before = stops()
        wait_for(lambda: (stops() - before)["complete"] >= traces, "traces")
        counts = stops() - before
        return 1 + counts["not_drawn"] / counts["complete"]

    program = tools.start(paths, "ratio", FOREVER)
    wait_for(lambda: open(f"/proc/{program.pid}/comm").read() == "paths\n", "the exec")
    daemon.start(*LOOKAHEAD, "-F", "9999", "--drain-interval", "100ms", "--pid", str(program.pid))
    assert 3.5 < stride_of_the_next(400) < 4.5
    assert settle_all_programs(tools, daemon) == 1
    assert 24 < stride_of_the_next(400) < 40


@pytest.mark.slow
def test_the_period_of_another_event_than_the_timer_is_kept_to(tools):
    """The margin is for other processes' faults, which the same counters may count."""
    program = compile_c(PROGRAMS / "page_faults.c", tools.directory / "page_faults")
    profile = tools.record(*LOOKAHEAD, "-e", "page-faults", "--period", 1000, "--", program, 400000)
    assert profile.totals["samples"] == pytest.approx(400000 / 1000, rel=0.15)
