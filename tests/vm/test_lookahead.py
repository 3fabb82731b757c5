# SPDX-License-Identifier: BSD-2-Clause
"""The look-ahead interpreter's own tests, under the stricter verifiers of Debian's kernels."""

import pytest

from harness.lookahead.traces import THOROUGH, Sampler
from system.lookahead.test_in_kernel import *  # noqa: F401, F403
from .served import START_TIMEOUT


class GuestSampler(Sampler):
    slowdown = 20
    limit = 0 if THOROUGH else 40

    def __init__(self, guest):
        super().__init__(guest.shared)
        self._guest = guest

    def run(self, command):
        return self._guest.check(command, START_TIMEOUT)


@pytest.fixture
def sampler(guest):
    return GuestSampler(guest)
