# SPDX-License-Identifier: BSD-2-Clause
"""A terminal to run brprof in."""

from collections.abc import Iterator
from contextlib import closing

import pytest

from harness.tools import Tools
from .terminals import Tmux


@pytest.fixture
def tmux(tools: Tools) -> Iterator[Tmux]:
    with closing(Tmux(tools)) as tmux:
        yield tmux
