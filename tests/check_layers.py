# SPDX-License-Identifier: BSD-2-Clause
"""Checks the product's includes against the table of folders in docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PRODUCT = ("bpf", "cli", "daemon", "include", "lib", "uploader")
FOR_EVERYONE = {"include", "lib/base"}
MAX_FILES = 32

ROW = re.compile(r"^\| `([\w/]+)/` \|[^|]*\|([^|]*)\|$", re.M)
INCLUDE = re.compile(r'^#include "([^"]+)"', re.M)


def read_table() -> dict[str, list[str]]:
    """What each folder may use, in the table's order. A bare name is that of a folder in lib/."""
    text = (ROOT / "docs/architecture.md").read_text()
    return {folder: [name if "/" in name else f"lib/{name}" for name in re.findall(r"[\w/]+", uses)]
            for folder, uses in ROW.findall(text)}


def folder_of(path: Path) -> str:
    """An architecture's folder is a part of the one that it lies in."""
    folder = path.parent.relative_to(ROOT)
    return str(folder.parent if folder.name in ("x86", "arm64") else folder)


def used_folders(source: Path) -> Iterator[tuple[str, str]]:
    """Each header of the tree that it includes, with its folder. Generated ones are in none."""
    for name in INCLUDE.findall(source.read_text()):
        for header in source.parent / name, ROOT / name, ROOT / "include" / name:
            if header.exists():
                yield name, folder_of(header.resolve())
                break


def find_faults() -> Iterator[str]:
    table = read_table()
    sources = sorted(path for top in PRODUCT for path in (ROOT / top).rglob("*")
                     if path.suffix in (".c", ".h", ".inc"))

    for position, (folder, allowed) in enumerate(table.items()):
        for name in set(allowed) - set(list(table)[:position]):
            yield f"{folder} may use only folders above it in the table, and {name} is not one"
    for folder in {folder_of(source) for source in sources} ^ set(table):
        yield f"{folder} is either in the table or in the tree, but not in both"
    for directory in {source.parent for source in sources}:
        if sum(source.parent == directory for source in sources) > MAX_FILES:
            yield f"{directory.relative_to(ROOT)} has over {MAX_FILES} files"
    for source in sources:
        own = folder_of(source)
        for name, folder in used_folders(source):
            if folder not in {own, *FOR_EVERYONE, *table.get(own, ())}:
                yield f"{source.relative_to(ROOT)} includes {name}, but {own} may not use {folder}"


if __name__ == "__main__":
    sys.exit("\n".join(find_faults()) or 0)
