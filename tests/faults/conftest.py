# SPDX-License-Identifier: BSD-2-Clause
"""These tests build on the fixtures of tests/system, whose README describes them."""

import runpy
import sys
from pathlib import Path

import pytest

SYSTEM = Path(__file__).parent.parent / "system"
sys.path.insert(0, str(SYSTEM))
globals().update({name: value for name, value in runpy.run_path(str(SYSTEM / "conftest.py")).items()
                  if not name.startswith("__")})

from harness.tools import Tools  # noqa: E402
from harness.workloads import compile_c  # noqa: E402
from rig import Meddler, SmallDisk  # noqa: E402


@pytest.fixture(scope="session")
def meddling_library(programs: Path) -> Path:
    return compile_c(Path(__file__).with_name("meddle.c"), programs / "meddle.so", "-shared",
                     "-fPIC")


@pytest.fixture
def meddler(tools: Tools, meddling_library: Path) -> Meddler:
    return Meddler(tools, meddling_library)


@pytest.fixture
def disk(tools: Tools) -> SmallDisk:
    return SmallDisk(tools)
