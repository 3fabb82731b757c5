# SPDX-License-Identifier: BSD-2-Clause
"""These tests build on the fixtures of tests/system, whose README describes them."""

import os
import runpy
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent.parent
sys.path += [str(TESTS / "system"), str(TESTS / "vm")]
SHARED = "pytest_configure pytest_runtest_setup programs tools module_tools recordings daemon"
system = runpy.run_path(str(TESTS / "system/conftest.py"))
for name in SHARED.split():
    globals()[name] = system[name]

for name in "DEBUGINFOD_URLS", "NO_COLOR", "COLUMNS":
    os.environ.pop(name, None)

from harness.tools import Tools  # noqa: E402
from subjects import Walk  # noqa: E402


@pytest.fixture(scope="module")
def walk(module_tools: Tools) -> Walk:
    return Walk(module_tools)
