# SPDX-License-Identifier: BSD-2-Clause
"""A perf that knows branch counters, which Debian 12's own does not."""

from pathlib import Path

from .cache import cached
from .debian import BOOKWORM, open_archive


def fill(directory: Path) -> None:
    with open_archive([*BOOKWORM, "bookworm-backports"], "amd64") as archive:
        archive.prefer("bookworm-backports")
        archive.unpack(archive.closure(["linux-perf"]), directory)


def fetch_perf() -> list[str]:
    """The command that runs it with its own libraries, on the host or in an x86-64 guest."""
    root = cached("perf", [], fill)
    libraries = [root / lib / "x86_64-linux-gnu" for lib in ("lib", "usr/lib")]
    return [str(libraries[0] / "ld-linux-x86-64.so.2"),
            "--library-path", ":".join(map(str, libraries)), str(root / "usr/bin/perf")]
