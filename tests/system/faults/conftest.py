# SPDX-License-Identifier: BSD-2-Clause
"""Fixtures that make system calls, clocks and disks fail."""

from pathlib import Path

import pytest

from harness.paths import PROGRAMS
from harness.tools import Tools
from harness.workloads import compile_c
from .rig import Meddler, SmallDisk


@pytest.fixture(scope="session")
def meddling_library(programs: Path) -> Path:
    return compile_c(PROGRAMS / "meddle.c", programs / "meddle.so", "-shared", "-fPIC")


@pytest.fixture
def meddler(tools: Tools, meddling_library: Path) -> Meddler:
    return Meddler(tools, meddling_library)


@pytest.fixture
def disk(tools: Tools) -> SmallDisk:
    return SmallDisk(tools)
