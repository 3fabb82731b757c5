# SPDX-License-Identifier: BSD-2-Clause
"""Files that a release wrote. data/README.md lists them."""

import tarfile
from pathlib import Path

from .paths import DATA
from .tools import Tools


def unpack_format_1(tools: Tools) -> Path:
    """The files are read-only, and lie in the directory that is returned."""
    with tarfile.open(DATA / "format-1.tar.xz") as archive:
        for member in archive:
            contents = archive.extractfile(member)
            assert contents
            tools.write(member.name, contents.read()).chmod(0o444)
    return tools.directory


def assert_whole(found: object, released: object) -> None:
    """A later brprof may add fields to an export, but must give all that there were."""
    if isinstance(released, dict) and isinstance(found, dict):
        for key, value in released.items():
            assert_whole(found[key], value)
    elif isinstance(released, list) and isinstance(found, list):
        for item, value in zip(found, released, strict=True):
            assert_whole(item, value)
    else:
        assert found == released
