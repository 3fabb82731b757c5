# SPDX-License-Identifier: BSD-2-Clause
"""A program with a known path through it."""

import pytest

from harness.tools import Tools
from .subjects import Walk


@pytest.fixture(scope="module")
def walk(module_tools: Tools) -> Walk:
    return Walk(module_tools)
