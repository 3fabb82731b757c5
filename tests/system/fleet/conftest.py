# SPDX-License-Identifier: BSD-2-Clause
"""Real ClickHouse servers, and a database on them for each test."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from harness.fleet.nodes import IN_MEMORY, SERVER, Node, start_nodes
from harness.fleet.rig import Fleet
from harness.tools import Tools

os.environ["no_proxy"] = "*"

DATABASES = (f"test{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def nodes(programs: Path) -> Iterator[list[Node]]:
    """Two of them. A test that kills one starts it again."""
    if not SERVER.exists():
        pytest.skip("clickhouse-server is not installed")
    with (tempfile.TemporaryDirectory(prefix="brprof-test-", dir=IN_MEMORY) as directory,
          closing(Tools(programs, Path(directory))) as tools):
        yield start_nodes(tools, 2)


@pytest.fixture
def bare_fleet(tools: Tools, nodes: list[Node]) -> Iterator[Fleet]:
    """Its database has not been made."""
    with closing(Fleet(tools, nodes[0], next(DATABASES))) as fleet:
        yield fleet


@pytest.fixture
def fleet(bare_fleet: Fleet) -> Fleet:
    """On one node."""
    bare_fleet.tools.brprof("fleet", "init", bare_fleet.url)
    return bare_fleet


@pytest.fixture
def cluster(bare_fleet: Fleet, nodes: list[Node]) -> Iterator[Fleet]:
    """On both nodes."""
    bare_fleet.tools.brprof("fleet", "init", "--cluster", "pair",
                            *(bare_fleet.url_at(node.url) for node in nodes))
    yield bare_fleet
    for node in nodes:
        if node.process and not node.process.running:
            node.start()
        node.ask("SYSTEM START MERGES")


@pytest.fixture(scope="module")
def module_fleet(module_tools: Tools, nodes: list[Node]) -> Iterator[Fleet]:
    """On both nodes, for tests that only read what a fixture has uploaded."""
    with closing(Fleet(module_tools, nodes[0], next(DATABASES))) as fleet:
        module_tools.brprof("fleet", "init", "--cluster", "pair",
                            *(fleet.url_at(node.url) for node in nodes))
        yield fleet
