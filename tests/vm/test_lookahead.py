# SPDX-License-Identifier: BSD-2-Clause
"""The look-ahead interpreter's own tests, under the stricter verifiers of Debian's kernels."""

import sys
from pathlib import Path

import pytest

from served import START_TIMEOUT

sys.path.append(str(Path(__file__).parents[1] / "lookahead"))
pytest.register_assert_rewrite("traces")
from test_in_kernel import *  # noqa: E402, F401, F403
from traces import THOROUGH, Sampler  # noqa: E402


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
