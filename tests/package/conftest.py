# SPDX-License-Identifier: BSD-2-Clause
"""The fixtures of tests/system, whose README describes them, and the Debian package."""

import runpy
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

SYSTEM = Path(__file__).parents[1] / "system"
sys.path.insert(0, str(SYSTEM))
SHARED = runpy.run_path(str(SYSTEM / "conftest.py"))
globals().update({name: SHARED[name] for name in ("pytest_configure", "pytest_runtest_setup",
                                                  "programs", "spin", "tools", "module_tools")})

from builds import build_package  # noqa: E402


@pytest.fixture(scope="session")
def package() -> Path:
    return build_package()


@pytest.fixture(scope="session")
def unpacked(package: Path) -> Iterator[Path]:
    """The package's files, away from the checkout."""
    with SHARED["public_directory"]() as directory:
        subprocess.run(["dpkg-deb", "--extract", package, directory], check=True)
        yield directory
