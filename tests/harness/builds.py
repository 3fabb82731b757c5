# SPDX-License-Identifier: BSD-2-Clause
"""Runs make, in the checkout or in a copy of it."""

import os
import shutil
import subprocess
from pathlib import Path

from .paths import BUILD, CHECKOUT

# The settings of whoever runs the tests must reach neither make nor git.
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_SYSTEM": os.devnull,
    **{f"GIT_{role}_{field}": value for role in ("AUTHOR", "COMMITTER")
       for field, value in (("NAME", "test"), ("EMAIL", "test@brprof.invalid"))},
}


def run(directory: Path, *command: str | Path, **variables: str) -> str:
    result = subprocess.run(command, cwd=directory, env=ENVIRONMENT | variables, text=True,
                            capture_output=True, stdin=subprocess.DEVNULL)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build_package() -> Path:
    """Under another version, make would relink the programs that other suites are running."""
    run(CHECKOUT, "make", "deb-for-tests", f"BUILD={os.path.relpath(BUILD, CHECKOUT)}",
        f"VERSION={(BUILD / 'VERSION.value').read_text().strip()}",
        BRPROF_THOROUGH=os.environ.get("BRPROF_THOROUGH", ""))
    return BUILD / "tests" / "package" / "brprof.deb"


def copy_sources(tree: Path) -> None:
    shutil.copytree(CHECKOUT, tree, ignore=shutil.ignore_patterns(
        ".git", "build", "__pycache__", ".*_cache", "*.brprof"))


def lend_objects(tree: Path) -> None:
    """They keep their dates, so make goes on from them."""
    (tree / "build").mkdir()
    run(BUILD, "cp", "-a", "brprof.bpf.o", "brprof.skel.h", "lazy_libraries.so",
        "lazy_libraries.h", "bpf", "cli", "daemon", "lib", "web", tree / "build")


def commit(tree: Path, date: str) -> str:
    """Commit everything, in a new repository if need be. Return the short hash."""
    run(tree, "git", "init", "--quiet")
    run(tree, "git", "add", "--all")
    run(tree, "git", "commit", "--allow-empty", "--message", "Test", GIT_COMMITTER_DATE=date)
    return run(tree, "git", "rev-parse", "HEAD")[:7]
