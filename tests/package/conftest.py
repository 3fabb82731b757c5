# SPDX-License-Identifier: BSD-2-Clause
"""The Debian package, packed and unpacked."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.builds import build_package
from harness.tools import public_directory


@pytest.fixture(scope="session")
def package() -> Path:
    return build_package()


@pytest.fixture(scope="session")
def unpacked(package: Path) -> Iterator[Path]:
    """The package's files, away from the checkout."""
    with public_directory() as directory:
        subprocess.run(["dpkg-deb", "--extract", package, directory], check=True)
        yield directory
