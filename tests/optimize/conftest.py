# SPDX-License-Identifier: BSD-2-Clause
"""These tests build on the fixtures of tests/system, whose README describes them."""

import os
import runpy
import sys
from pathlib import Path

import pytest

SYSTEM = Path(__file__).parent.parent / "system"
SHARED = ("pytest_configure", "pytest_runtest_setup", "programs", "tools", "module_tools", "daemon",
          "cgroup")

sys.path.insert(0, str(SYSTEM))
globals().update({name: value for name, value in runpy.run_path(str(SYSTEM / "conftest.py")).items()
                  if name in SHARED})
os.environ.pop("DEBUGINFOD_URLS", None)

from builds import Build, build  # noqa: E402


@pytest.fixture(scope="session")
def app(programs: Path) -> Build:
    """For made-up recordings."""
    return build(programs / "made-up", "clang", "lld", "pie")
