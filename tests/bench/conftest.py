# SPDX-License-Identifier: BSD-2-Clause
"""The benchmarks build on the fixtures of tests/system, whose README describes them."""

import runpy
from pathlib import Path

import pytest

SYSTEM = Path(__file__).parent.parent / "system"
globals().update({name: value for name, value in runpy.run_path(str(SYSTEM / "conftest.py")).items()
                  if not name.startswith("__")})

from harness.workloads import compile_c  # noqa: E402


@pytest.fixture(scope="session")
def felt(programs: Path) -> Path:
    return compile_c(Path(__file__).parent / "programs/felt.c", programs / "felt", "-O2")
