# SPDX-License-Identifier: BSD-2-Clause
"""Builds Go programs, without a network."""

import os
from pathlib import Path

from .paths import BUILD
from .tools import Tools

DEBIAN_GO = Path("/usr/bin/go")
STRIPPED = "-ldflags=-s -w"


def run_go(tools: Tools, *arguments: str | Path, go: Path = DEBIAN_GO, stdin: bytes = b"") -> str:
    return tools.check(go, *arguments, stdin=stdin, env={
        "HOME": str(tools.directory), "GOPROXY": "off", "GOTOOLCHAIN": "local",
        "GOCACHE": os.environ.get("GOCACHE", str(BUILD / "go-cache"))}).stdout


def build_go(tools: Tools, source: Path, program: Path, *flags: str, go: Path = DEBIAN_GO) -> Path:
    run_go(tools, "build", *flags, "-o", program, source, go=go)
    return program
