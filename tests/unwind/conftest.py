# SPDX-License-Identifier: BSD-2-Clause
"""Fixtures for the unwinder's tests, which use the system tests' harness."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

import subjects
from harness.daemon import Daemon
from harness.tools import Tools

BUILD = Path(os.environ.get("BRPROF_BUILD", Path(__file__).parents[2] / "build"))


def pytest_runtest_setup() -> None:
    if os.geteuid() != 0:
        pytest.skip("loading BPF programs needs root")


@pytest.fixture(scope="session")
def subject(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return subjects.build(tmp_path_factory.mktemp("subject") / "subject")


@pytest.fixture
def tools(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Tools]:
    with closing(Tools(BUILD, tmp_path_factory.mktemp("test"))) as tools:
        yield tools


@pytest.fixture
def daemon(tools: Tools) -> Iterator[Daemon]:
    """Not yet started."""
    with closing(Daemon(tools)) as daemon:
        yield daemon
