# SPDX-License-Identifier: BSD-2-Clause
"""The real perf.data files that data/recordings.toml lists."""

import os
import tomllib
from pathlib import Path

import pytest

from .paths import DATA

CATALOGUE = tomllib.loads((DATA / "recordings.toml").read_text())


class Recordings:
    """`recordings / NAME` is the path of a listed file. It skips the test if the file is absent."""

    def __truediv__(self, name: str) -> Path:
        assert name in CATALOGUE
        directory = os.environ.get("BRPROF_RECORDINGS")
        if not directory or not Path(directory, name).exists():
            pytest.skip(f"BRPROF_RECORDINGS has no {name}: see tests/data/README.md")
        return Path(directory, name).resolve()
