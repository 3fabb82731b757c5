# SPDX-License-Identifier: BSD-2-Clause
"""These tests build on the fixtures of tests/system, whose README describes them."""

import os
import runpy
import sys
from pathlib import Path

import pytest

SYSTEM = Path(__file__).parent.parent / "system"
SHARED = ("pytest_configure", "pytest_runtest_setup", "programs", "tools", "module_tools", "daemon")

sys.path.insert(0, str(SYSTEM))
globals().update({name: value for name, value in runpy.run_path(str(SYSTEM / "conftest.py")).items()
                  if name in SHARED})

# Only a server that a test has started may be asked.
os.environ.pop("DEBUGINFOD_URLS", None)

from subjects import build_work  # noqa: E402


@pytest.fixture(scope="session")
def alpha(programs: Path) -> Path:
    """This and the next differ only in the name of the function that runs at one address."""
    return build_work(programs / "alpha", "-static")


@pytest.fixture(scope="session")
def bravo(programs: Path) -> Path:
    return build_work(programs / "bravo", "-static")
