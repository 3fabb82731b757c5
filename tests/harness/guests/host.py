"""Where things are on the host, and running its tools."""

import subprocess
from pathlib import Path

from ..paths import CHECKOUT

SOURCES = CHECKOUT / "tests" / "vm"


class GuestError(Exception):
    """A guest could not be prepared, or did not do what it was asked."""


def run_tool(*argv: str | Path, cwd: Path | None = None, stdin: bytes = b"") -> bytes:
    """Return the tool's output. It is shown only if the tool fails."""
    try:
        done = subprocess.run(argv, cwd=cwd, input=stdin, capture_output=True)
    except FileNotFoundError as error:
        raise GuestError(
            f"cannot run {argv[0]}: install the packages in {CHECKOUT / 'packages/test.txt'}"
        ) from error
    if done.returncode != 0:
        output = (done.stdout + done.stderr).decode(errors="replace")
        raise GuestError(f"{' '.join(map(str, argv))} failed:\n{output}")
    return done.stdout
