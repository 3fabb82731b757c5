# SPDX-License-Identifier: BSD-2-Clause
"""The fixtures that every folder of tests may use. README.md describes them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.cgroup import Cgroup, own_cgroup  # noqa: E402
from harness.daemon import Daemon  # noqa: E402
from harness.paths import BUILD, CHECKOUT, PROGRAMS  # noqa: E402
from harness.real_recordings import Recordings  # noqa: E402
from harness.tools import Tools, public_directory  # noqa: E402
from harness.workloads import compile_c  # noqa: E402

# The settings of whoever runs the tests must not reach the programs under test.
for variable in "DEBUGINFOD_URLS", "CREDENTIALS_DIRECTORY", "NO_COLOR", "COLUMNS":
    os.environ.pop(variable, None)


def pytest_runtest_setup(item: pytest.Item) -> None:
    in_guest = item.path.resolve().is_relative_to(CHECKOUT / "tests" / "vm")
    if os.geteuid() != 0 and not in_guest and not item.get_closest_marker("unprivileged"):
        pytest.skip("loading BPF programs needs root")


@pytest.fixture(scope="session")
def programs() -> Iterator[Path]:
    """A directory with brprof and brprofd, from which any user may run them."""
    with public_directory() as directory:
        for name in ("brprof", "brprofd", "brprofd-upload"):
            Path(shutil.copy(BUILD / name, directory)).chmod(0o755)
        yield directory


@pytest.fixture(scope="session")
def spin(programs: Path) -> Path:
    """programs/spin.c, built with frame pointers."""
    return compile_c(PROGRAMS / "spin.c", programs / "spin")


@pytest.fixture(scope="session")
def relabel(programs: Path) -> Path:
    """programs/relabel.c: what it runs under its first labels is `early`, and then `late`."""
    return compile_c(PROGRAMS / "relabel.c", programs / "relabel")


@pytest.fixture(scope="session")
def recordings() -> Recordings:
    return Recordings()


@pytest.fixture
def tools(programs: Path) -> Iterator[Tools]:
    with public_directory() as directory, closing(Tools(programs, directory)) as tools:
        yield tools


@pytest.fixture(scope="module")
def module_tools(programs: Path) -> Iterator[Tools]:
    """For a profile or a daemon that several tests only read."""
    with public_directory() as directory, closing(Tools(programs, directory)) as tools:
        yield tools


@pytest.fixture
def daemon(tools: Tools) -> Iterator[Daemon]:
    """Not yet started."""
    with closing(Daemon(tools)) as daemon:
        yield daemon


@pytest.fixture
def cgroup(tools: Tools) -> Iterator[Cgroup]:
    parent = own_cgroup()
    if not parent:
        pytest.skip("there is no cgroup v2 hierarchy to write to")
    with closing(Cgroup(tools, parent)) as cgroup:
        yield cgroup
