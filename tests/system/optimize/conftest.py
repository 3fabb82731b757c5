# SPDX-License-Identifier: BSD-2-Clause
"""A program to export profiles for."""

from pathlib import Path

import pytest

from .builds import Build, build


@pytest.fixture(scope="session")
def app(programs: Path) -> Build:
    """For made-up recordings."""
    return build(programs / "made-up", "clang", "lld", "pie")
