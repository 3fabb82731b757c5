# SPDX-License-Identifier: BSD-2-Clause
"""What depends on the kernel: its verifier, and its mappings. tests/vm runs these in guests too."""

import os
import re
from collections import Counter

from harness.lookahead import workloads
from harness.lookahead.traces import PROGRAMS, mistaken, share_reaching

SUBJECT_BASE = 0x200000000000
SUBJECT_END = SUBJECT_BASE + 8192 * 4096


def subject(sampler, name):
    seconds = max(0.25, 0.1 * sampler.slowdown)
    return sampler.sample(workloads.Workload([str(PROGRAMS / "subject"), name, str(seconds)]),
                          frequency=1999)


def subject_targets(traces):
    return {target for trace in traces for target in trace.targets
            if SUBJECT_BASE <= target < SUBJECT_END}


def test_quick_the_verifier_has_room_left_for_the_rest_of_a_profiler(sampler):
    log = sampler.run([str(PROGRAMS / "sampler"), "--statistics", os.devnull, "--", "true"])
    print(*(line for line in log.splitlines() if not line.startswith("subprog")), sep="\n")
    assert int(re.search(r"processed (\d+) insns", log)[1]) <= 250000


def test_quick_traces_come_true(sampler):
    traces = sampler.verified("sqlite3", scale=0.1, frequency=997)
    assert mistaken(traces) == []
    assert share_reaching(traces, 32) > 0.5


def test_quick_a_target_that_is_not_code_stays_in_the_kernel(sampler):
    traces = subject(sampler, "call-data")
    assert any(trace.stop == "not_code" for trace in traces)
    assert subject_targets(traces) == set()


def test_quick_no_page_is_written_or_faulted_in(sampler):
    # The subject itself fails if either happened.
    assert any(trace.stop == "unreadable" for trace in subject(sampler, "nearly-touch"))


def test_quick_code_is_found_among_thousands_of_mappings(sampler):
    traces = subject(sampler, "call-scattered")
    assert not any(trace.stop == "not_code" for trace in traces)
    assert len(subject_targets(traces)) > 100


def test_quick_an_inexact_sum_is_known_only_to_a_thread_that_rounds_to_nearest(sampler):
    for name, usual_stop in ("round-nearest", "complete"), ("round-up", "unknown_condition"):
        stops = Counter(trace.stop for trace in subject(sampler, name))
        assert stops.most_common(1)[0][0] == usual_stop
