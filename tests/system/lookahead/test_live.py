# SPDX-License-Identifier: BSD-2-Clause
"""The real BPF program, on processes that the tests start."""

import statistics

import pytest

from harness.lookahead import workloads
from harness.lookahead.traces import THOROUGH, mistaken, share_reaching


def rate(thorough, otherwise):
    """Single-stepping the traces takes far longer than the programs do."""
    return thorough if THOROUGH else otherwise


@pytest.mark.parametrize("strings, frequency", [
    ("native", rate(499, 149)), ("avx2", rate(199, 149)), ("sse2", rate(199, 149))],
    ids=["native", "avx2", "sse2"])
def test_integer_programs_get_long_traces_with_no_wrong_branch(strings, frequency, sampler):
    shares = []
    for name in workloads.INTEGER:
        traces = sampler.verified(name, scale=0.4, frequency=frequency, strings=strings)
        assert mistaken(traces) == []
        shares.append(share_reaching(traces, 32))
    assert statistics.mean(shares) >= 0.95


def test_the_deepest_traces_come_true(sampler):
    traces = sampler.verified("cc1", scale=0.2, frequency=rate(199, 67), depth=128)
    assert mistaken(traces) == []
    assert share_reaching(traces, 128) > 0.5


def test_floating_point_shortens_traces_but_does_not_falsify_them(sampler):
    assert mistaken(sampler.verified("lame", scale=0.3, frequency=rate(499, 149))) == []


def test_an_interpreter_that_counts_in_doubles_is_followed(sampler):
    traces = sampler.verified("mawk", scale=0.4, frequency=rate(499, 299))
    assert mistaken(traces) == []
    assert share_reaching(traces, 32) > 0.5


def test_under_a_jit_with_threads_few_traces_are_falsified(sampler):
    # The other threads run on while this one is stepped, and change what it reads.
    traces = sampler.verified("node", scale=0.3, frequency=499)
    assert len(mistaken(traces)) <= 0.03 * len(traces)
    assert share_reaching(traces, 32) > 0.8
