# SPDX-License-Identifier: BSD-2-Clause
"""The programs that the benchmark optimizes: their sources, and their two workloads."""

import hashlib
import re
import tarfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from harness.guests.cache import cached
from harness.guests.debian import HOST_SUITE, find_mirror
from harness.guests.host import run_tool

HERE = Path(__file__).parent

SQLITE_PATH = "pool/main/s/sqlite3/sqlite3_3.40.1.orig.tar.xz"
SQLITE_SHA256 = "aaa776260ab4dc976db34aa7891819484c8676b5b2783123ebc6301e2ca5d655"
LUA_PATH = "pool/main/l/lua5.4/lua5.4_5.4.4.orig.tar.gz"
LUA_SHA256 = "164c7849653b80ae67bec4b7473b884bf5cc8d2dca05653475ec2ed27b9ebf61"

FUNCTION_HEAD = re.compile(r"^(?:\w[^;={}#\n]*\([^;{}#]*?\) ?\{)$", re.M)
INTERPRETERS = ("luaV_execute", "sqlite3VdbeExec(")
NEW_STATEMENT = "\n  { static volatile int is_traced; if (is_traced) is_traced = __LINE__; }"


@dataclass(frozen=True)
class Program:
    name: str
    build: list[str]  # the compiler's arguments
    train: list[str]  # the program's arguments, for a few seconds
    serve: list[str]  # the same work, to be recorded for 20 seconds or so in all
    count: list[str]  # another workload, short enough for callgrind
    time: list[str]  # the same, for about a second
    serve_runs: int = 1


def unpack_from_debian(path: str, sha256: str, folder: Path) -> None:
    archive = folder / Path(path).name
    run_tool("curl", "-sSfo", archive, find_mirror(HOST_SUITE) + path)
    if hashlib.sha256(archive.read_bytes()).hexdigest() != sha256:
        raise ValueError(f"{archive.name} has the wrong checksum")
    with tarfile.open(archive) as tar:
        tar.extractall(folder)


def workload(name: str, scale: int) -> list[str]:
    return [str(HERE / "workloads" / name), str(scale)]


def sqlite() -> Program:
    def fetch(folder: Path) -> None:
        unpack_from_debian(SQLITE_PATH, SQLITE_SHA256, folder)
        run_tool(next(folder.glob("*/configure")), cwd=folder)
        run_tool("make", "sqlite3.c", cwd=folder)

    source = cached("sqlite", [SQLITE_SHA256], fetch)
    return Program(
        "sqlite", ["-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION", f"-I{source}",
                   str(source / "sqlite3.c"), str(HERE / "run_sql.c")],
        workload("train.sql", 100), workload("train.sql", 100),
        workload("measure.sql", 1), workload("measure.sql", 30), serve_runs=10)


def lua() -> Program:
    def fetch(folder: Path) -> None:
        unpack_from_debian(LUA_PATH, LUA_SHA256, folder)

    source = next(cached("lua", [LUA_SHA256], fetch).glob("lua-*/src"))
    files = sorted(str(file) for file in source.glob("*.c") if file.name != "luac.c")
    repeatable = ["-Dluai_makeseed(L)=0", "-Dl_randomizePivot()=0"]
    return Program("lua", ["-DLUA_USE_POSIX", *repeatable, *files, "-lm"],
                   workload("train.lua", 200), workload("train.lua", 2000),
                   workload("measure.lua", 1), workload("measure.lua", 60))


def with_new_statements(source: str) -> str:
    """Every fifth function, and the interpreter, gain a statement with a branch."""
    heads = [head for number, head in enumerate(FUNCTION_HEAD.finditer(source))
             if number % 5 == 0 or any(name in head[0] for name in INTERPRETERS)]
    for head in reversed(heads):
        source = source[:head.end()] + NEW_STATEMENT + source[head.end():]
    return source


def changed(program: Program) -> Program:
    """Stands for the next day's source."""
    sources = [Path(word) for word in program.build if word.endswith(".c")]

    def edit(folder: Path) -> None:
        for source in sources:
            (folder / source.name).write_text(with_new_statements(source.read_text()))

    folder = cached(f"{program.name}-changed", [*sources, NEW_STATEMENT], edit)
    return replace(program, build=[f"-I{sources[0].parent}", *(
        str(folder / Path(word).name) if word.endswith(".c") else word for word in program.build)])


PROGRAMS: dict[str, Callable[[], Program]] = {"sqlite": sqlite, "lua": lua}
