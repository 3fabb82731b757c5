# SPDX-License-Identifier: BSD-2-Clause
"""A program whose stacks are known from its source."""

from pathlib import Path

import pytest

from harness import unwind


@pytest.fixture(scope="session")
def subject(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return unwind.build(tmp_path_factory.mktemp("subject") / "subject")
