# SPDX-License-Identifier: BSD-2-Clause
"""Programs whose functions the tests expect to see named."""

from pathlib import Path

import pytest

from harness.names import build_work


@pytest.fixture(scope="session")
def alpha(programs: Path) -> Path:
    """This and the next differ only in the name of the function that runs at one address."""
    return build_work(programs / "alpha", "-static")


@pytest.fixture(scope="session")
def bravo(programs: Path) -> Path:
    return build_work(programs / "bravo", "-static")
