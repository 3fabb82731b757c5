# SPDX-License-Identifier: BSD-2-Clause
"""Programs that Debian lacks, from conda-forge. They are installed once, into the cache."""

import fcntl
import shutil
from pathlib import Path

from .guests.cache import cache_directory, fingerprint
from .guests.host import run_tool


def has_conda() -> bool:
    return shutil.which("micromamba") is not None


def conda_prefix(*packages: str) -> Path:
    """An installed package has its own path in its files, so it is not moved afterwards."""
    prefix = cache_directory() / f"conda-{fingerprint(packages)}"
    complete = prefix / "complete"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with open(prefix.parent / "conda.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            run_tool("micromamba", "create", "--quiet", "--yes", "--prefix", prefix,
                     "--override-channels", "--channel", "conda-forge", *packages)
            complete.touch()
    return prefix


def conda_gcc(version: int) -> Path:
    """It has C++ too, with `-x c++`."""
    prefix = conda_prefix(f"gxx_impl_linux-64={version}")
    return prefix / "bin/x86_64-conda-linux-gnu-gcc"


def conda_go() -> Path:
    """It has `go build -pgo`, which Debian 12's lacks."""
    return conda_prefix("go-nocgo=1.26") / "bin/go"


def conda_python() -> Path:
    """It has `-X perf`, which Debian 12's lacks."""
    return conda_prefix("python=3.12") / "bin/python3"
