# SPDX-License-Identifier: BSD-2-Clause
"""Fixtures for the look-ahead interpreter's tests."""

from pathlib import Path

import pytest

from harness.lookahead.traces import Sampler


@pytest.fixture
def sampler(tmp_path: Path) -> Sampler:
    return Sampler(tmp_path)
