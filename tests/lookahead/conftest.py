# SPDX-License-Identifier: BSD-2-Clause
"""Fixtures for the look-ahead interpreter's tests."""

import os
from pathlib import Path

import pytest

from traces import Sampler


@pytest.fixture
def sampler(tmp_path: Path) -> Sampler:
    if os.geteuid() != 0:
        pytest.skip("loading BPF needs root")
    return Sampler(tmp_path)
