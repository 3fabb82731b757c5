"""Downloads and builds that are kept between runs."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from ..paths import CHECKOUT


def cache_directory() -> Path:
    return Path(os.environ.get("BRPROF_VM_CACHE") or CHECKOUT / "build/vm").resolve()


def fingerprint(inputs: Iterable[str | Path]) -> str:
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(item.read_bytes() if isinstance(item, Path) else item.encode())
        digest.update(b"\0")
    return digest.hexdigest()[:12]


def cached(name: str, inputs: Iterable[str | Path], fill: Callable[[Path], None]) -> Path:
    """Return a directory that `fill` has filled for these strings and file contents.

    The directory gets its name only once it is whole, so an interrupted run leaves nothing
    that a later one would trust, and what `fill` writes must not depend on its path.
    """
    entry = cache_directory() / f"{name}-{fingerprint(inputs)}"
    if entry.exists():
        return entry

    entry.parent.mkdir(parents=True, exist_ok=True)
    with open(entry.parent / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not entry.exists():
            partial = entry.parent / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(entry)
    return entry
