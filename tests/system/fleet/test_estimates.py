# SPDX-License-Identifier: BSD-2-Clause
"""Mispredictions are estimated from a fleet's traces as from a file's."""

from pytest import approx

from harness.fleet.rig import PATIENT, QUICK
from harness.patterns import TRACING, Patterns
from harness.waiting import wait_for


def test_fleet_tells_a_random_branch_from_its_echo(tools, fleet):
    patterns = Patterns(tools)
    program = tools.start(patterns.program, "0", "correlated")
    daemon = fleet.daemon().start(*TRACING, "--pid", program.pid, "--url", fleet.url, *QUICK,
                                  *PATIENT)
    wait_for(lambda: daemon.call("HotBranches", limit=1)["estimates"]["traces"] >= 400, "traces")
    daemon.stop()

    estimates = patterns.estimates("--fleet", fleet.url)
    assert estimates["correlated"]["misprediction_rate"] == approx(0.5, abs=0.05)
    assert estimates["echo"]["misprediction_rate"] < 0.01
