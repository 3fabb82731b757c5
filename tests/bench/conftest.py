# SPDX-License-Identifier: BSD-2-Clause
"""Fixtures for the benchmarks that pytest runs."""

from pathlib import Path

import pytest

from harness.paths import PROGRAMS
from harness.workloads import compile_c


@pytest.fixture(scope="session")
def felt(programs: Path) -> Path:
    return compile_c(PROGRAMS / "felt.c", programs / "felt", "-O2")
