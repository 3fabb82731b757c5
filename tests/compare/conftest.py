# SPDX-License-Identifier: BSD-2-Clause
"""The fixtures of tests/system, whose README describes them, and a terminal."""

import runpy
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "system"))
SHARED = runpy.run_path(str(HERE.parent / "system" / "conftest.py"))
globals().update({name: value for name, value in SHARED.items() if not name.startswith("__")})

from harness.tools import Tools  # noqa: E402
from harness.workloads import compile_c  # noqa: E402
from terminals import Tmux  # noqa: E402


@pytest.fixture(scope="session")
def choose(programs: Path) -> Path:
    return compile_c(HERE / "programs" / "choose.c", programs / "choose")


@pytest.fixture
def tmux(tools: Tools) -> Iterator[Tmux]:
    with closing(Tmux(tools)) as tmux:
        yield tmux
