# SPDX-License-Identifier: BSD-2-Clause
"""
Taken probabilities are a property of the program. Shares follow where time goes, which is the
machine's business, so only `make bench-accuracy` reports them in full.
"""

import pytest

from harness.accuracy import measure


@pytest.mark.parametrize("name", ["gzip", "xz"])
def test_taken_probabilities_are_near_the_exact_ones(name, tmp_path):
    accuracy = measure(name, tmp_path, scale=0.1, traces=2000)
    assert accuracy.error <= 3 and accuracy.unseen <= 2
