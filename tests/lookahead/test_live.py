# SPDX-License-Identifier: BSD-2-Clause
"""The real BPF program, on processes that the tests start."""

import os
import re
import statistics
import subprocess

import pytest

import workloads
from traces import PROGRAMS, early_stops, sample, share_reaching

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="loading BPF needs root")

# Under emulation a trace can outlast the period, and the subject would never run.
SLOWDOWN = int(os.environ.get("LOOKAHEAD_SLOWDOWN", 1))

SUBJECT_BASE = 0x200000000000
SUBJECT_END = SUBJECT_BASE + 8192 * 4096


def verified(name, folder, *, scale, frequency, depth=32, strings="native"):
    """The traces of a workload, nearly all of them checked by single-stepping."""
    traces = sample(workloads.prepare(name, folder, scale), verify=True, depth=depth,
                    frequency=frequency // SLOWDOWN, strings=strings)
    checked = [trace for trace in traces if trace.wrong is not None]
    print(f"{name} ({strings}): {len(checked)} traces, "
          f"{sum(len(trace.targets) for trace in checked)} branches, "
          f"{sum(trace.wrong for trace in checked)} wrong in {len(mistaken(checked))} traces; "
          f"{share_reaching(traces, depth):.1%} reach {depth}; {early_stops(traces)}")
    assert len(checked) >= max(10, 0.9 * len(traces))
    return traces


def mistaken(traces):
    return [trace for trace in traces if trace.wrong]


def subject(name):
    command = [str(PROGRAMS / "subject"), name, str(0.25 * SLOWDOWN)]
    return sample(workloads.Workload(command), frequency=1999 // SLOWDOWN)


def subject_targets(traces):
    return {target for trace in traces for target in trace.targets
            if SUBJECT_BASE <= target < SUBJECT_END}


def test_quick_the_verifier_has_room_left_for_the_rest_of_a_profiler():
    log = subprocess.check_output([PROGRAMS / "sampler", "--statistics", os.devnull, "--", "true"],
                                  text=True)
    print(log)
    assert int(re.search(r"processed (\d+) insns", log)[1]) <= 250000


def test_quick_traces_come_true(tmp_path):
    traces = verified("sqlite3", tmp_path, scale=0.1, frequency=997)
    assert mistaken(traces) == []
    assert share_reaching(traces, 32) > 0.5


def test_quick_a_target_that_is_not_code_stays_in_the_kernel():
    traces = subject("call-data")
    assert any(trace.stop == "not_code" for trace in traces)
    assert subject_targets(traces) == set()


def test_quick_no_page_is_written_or_faulted_in():
    # The subject itself fails if either happened.
    assert any(trace.stop == "unreadable" for trace in subject("nearly-touch"))


def test_quick_code_is_found_among_thousands_of_mappings():
    traces = subject("call-scattered")
    assert not any(trace.stop == "not_code" for trace in traces)
    assert len(subject_targets(traces)) > 100


@pytest.mark.parametrize("strings, frequency", [("native", 499), ("avx2", 199), ("sse2", 199)])
def test_integer_programs_get_long_traces_with_no_wrong_branch(strings, frequency, tmp_path):
    shares = []
    for name in workloads.INTEGER:
        traces = verified(name, tmp_path, scale=0.4, frequency=frequency, strings=strings)
        assert mistaken(traces) == []
        shares.append(share_reaching(traces, 32))
    assert statistics.mean(shares) >= 0.95


def test_the_deepest_traces_come_true(tmp_path):
    traces = verified("cc1", tmp_path, scale=0.2, frequency=199, depth=128)
    assert mistaken(traces) == []
    assert share_reaching(traces, 128) > 0.5


def test_floating_point_shortens_traces_but_does_not_falsify_them(tmp_path):
    assert mistaken(verified("lame", tmp_path, scale=0.3, frequency=499)) == []


def test_under_a_jit_with_threads_few_traces_are_falsified(tmp_path):
    # The other threads run on while this one is stepped, and change what it reads.
    traces = verified("node", tmp_path, scale=0.3, frequency=499)
    assert len(mistaken(traces)) <= 0.03 * len(traces)
    assert share_reaching(traces, 32) > 0.8
