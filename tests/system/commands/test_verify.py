# SPDX-License-Identifier: BSD-2-Clause
"""`doctor --verify` on this machine. tests/vm has the PMUs that are right and wrong."""

import os
import platform
import re
import signal

import pytest

from harness.users import ALICE
from harness.waiting import wait_for

needs_lookahead = pytest.mark.skipif(platform.machine() != "x86_64",
                                     reason="look-ahead is for x86-64")


def verdicts(output, source):
    """Those of the source's checks, by name."""
    section = re.search(rf"^{source} .*\n((?: .*\n)*)", output, re.M)[1]
    return {name: verdict for names, verdict in re.findall(r"([a-z, ]+): ([\w ]+) \(", section)
            for name in names.strip().split(", ") if name != "cost"}


@needs_lookahead
def test_look_ahead_and_stacks_are_right_on_a_crowded_cpu(tools):
    pin = ["taskset", "-c", min(os.sched_getaffinity(0))]
    tools.start(*pin, "sh", "-c", "while :; do :; done")
    output = tools.check(*pin, tools.brprof_path, "doctor", "--verify").stdout

    assert verdicts(output, "lookahead") == {
        "stacks": "right", "edges": "right", "ranges": "right", "callers": "right",
        "mispredictions": "not checked"}
    assert verdicts(output, "stacks") == {
        "stacks": "right", "edges": "not checked", "ranges": "not checked",
        "callers": "not checked", "mispredictions": "not checked"}
    assert re.search(r"cost: a sample .*, a context switch ", output)

    assert tools.brprof("--version").stdout.strip() in output and platform.release() in output
    assert str(tools.brprof_path.parent) not in output
    assert not re.search(r"[0-9a-f]{12}", output.partition("\n\n")[2])


def test_source_that_the_machine_lacks_is_no_pass(tools):
    lacking = re.search(r"^(\w+) +no: (.*)", tools.brprof("doctor").stdout, re.M)
    if not lacking:
        pytest.skip("this machine has every source")
    result = tools.try_brprof("doctor", "--verify", "--source", lacking[1])

    assert result.status == 1
    assert f"not checked: {lacking[2]}" in result.stdout


def test_without_privileges_it_fails_and_says_what_to_do(tools):
    result = tools.try_brprof("doctor", "--verify", user=ALICE)
    assert result.status == 1 and "sudo" in result.stdout


def test_subject_dies_with_brprof(tools):
    def subjects():
        return tools.run("pgrep", "--session", doctor.pid, "--runstates", "R,S,D,T",
                         "brprof-verify").stdout.split()

    doctor = tools.start(tools.brprof_path, "doctor", "--verify")
    wait_for(subjects, "the subject")
    doctor.stop(signal.SIGKILL)
    wait_for(lambda: not subjects(), "the subject's end")
