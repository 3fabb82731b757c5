# SPDX-License-Identifier: BSD-2-Clause
"""Builds programs/names/units in the ways that real builds pack their debug information."""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.names import PROGRAMS, functions, instructions
from harness.profile import Json
from harness.workloads import output_of

LLVM = Path("/usr/lib/llvm-19/bin")
UNITS = ("main.cc", "twins.cc", "plain.c")
COMPILERS = {"gcc": "gcc", "clang": str(LLVM / "clang")}
LINKERS = {"bfd": ("-fuse-ld=bfd",), "gold": ("-fuse-ld=gold",), "mold": ("-fuse-ld=mold",),
           "lld": ("-fuse-ld=lld", f"-B{LLVM}")}

# A frame's function, file, line, column and discriminator.
Frame = tuple[str, str, int, int, int]


def run_in(directory: Path, *command: str | Path) -> None:
    output_of("env", "-C", directory, *command)


def remove_split_files(directory: Path) -> None:
    for path in directory.glob("*.dwo"):
        path.unlink()


def pack_with(tool: str | Path) -> Callable[[Path], None]:
    def pack(directory: Path) -> None:
        run_in(directory, tool, *directory.glob("*.dwo"), "-o", "app.dwp")
        remove_split_files(directory)
    return pack


def compress(method: str, pattern: str) -> Callable[[Path], None]:
    def run(directory: Path) -> None:
        for path in directory.glob(pattern):
            output_of("objcopy", f"--compress-debug-sections={method}", path)
    return run


def share_with_dwz(*options: str) -> Callable[[Path], None]:
    def run(directory: Path) -> None:
        shutil.copy(directory / "app", directory / "other")
        (directory / ".dwz").mkdir()
        run_in(directory, "dwz", *options, "-m", ".dwz/shared.debug", "app", "other")
        (directory / "other").unlink()
        assert (directory / ".dwz/shared.debug").exists()
    return run


def move_to_symbols(directory: Path) -> None:
    """Strips the program, and leaves all else in `symbols`, under names that say nothing."""
    run_in(directory, "objcopy", "--only-keep-debug", "app", "app.debug")
    run_in(directory, "strip", "app")
    parts = [path for path in directory.rglob("*") if path.is_file() and path.name != "app"]
    for number, path in enumerate(parts):
        os.renames(path, directory / "symbols" / str(number) / "file")


@dataclass(frozen=True)
class Packing:
    compile: tuple[str, ...] = ()
    link: tuple[str, ...] = ()
    steps: tuple[Callable[[Path], None], ...] = ()
    lacking: tuple[str, ...] = ()  # the compilers and linkers that cannot do it


SPLIT_4, SPLIT_5 = ("-gdwarf-4", "-gsplit-dwarf"), ("-gsplit-dwarf",)
DISCARD = ("-Wl,--gc-sections",)
FOLD = ("-Wl,--gc-sections,--icf=all",)
PACKINGS = {
    "plain": Packing(),
    "64-bit": Packing(("-gdwarf64",), lacking=("gold", "mold")),
    "gc-sections": Packing(link=DISCARD),
    "gc-sections-4": Packing(("-gdwarf-4",), DISCARD),
    "icf": Packing(link=FOLD, lacking=("bfd",)),
    "icf-4": Packing(("-gdwarf-4",), FOLD, lacking=("bfd",)),
    "icf-split": Packing(SPLIT_5, FOLD, lacking=("bfd",)),
    "zlib": Packing(link=("-Wl,--compress-debug-sections=zlib",)),
    "zlib-gnu": Packing(steps=(compress("zlib-gnu", "app"),)),
    "zstd": Packing(link=("-Wl,--compress-debug-sections=zstd",), lacking=("gold",)),
    "split-4": Packing(SPLIT_4, DISCARD),
    "split-5": Packing(SPLIT_5, DISCARD),
    "split-types": Packing((*SPLIT_5, "-fdebug-types-section")),
    "split-zstd": Packing(SPLIT_5, steps=(compress("zstd", "*.dwo"), compress("zstd", "app"))),
    "split-single": Packing(("-gsplit-dwarf=single",), lacking=("gcc",)),
    "split-inlining-4": Packing((*SPLIT_4, "-fsplit-dwarf-inlining"), lacking=("gcc",)),
    "package-4": Packing(SPLIT_4, DISCARD, (pack_with("dwp"),)),
    "package-5": Packing(SPLIT_5, DISCARD, (pack_with(LLVM / "llvm-dwp"),)),
    "package-zstd": Packing(SPLIT_5, steps=(pack_with(LLVM / "llvm-dwp"),
                                            compress("zstd", "app.dwp"))),
    # dwz does not know the forms that clang uses for DWARF 5.
    "dwz-4": Packing(("-gdwarf-4",), steps=(share_with_dwz(),)),
    "dwz-5": Packing(steps=(share_with_dwz("--dwarf-5"),), lacking=("clang",)),
    "dwz-zstd": Packing(("-gdwarf-4",), steps=(share_with_dwz(), compress("zstd", ".dwz/*"))),
}


class Builder:
    """Compiles each variant once. Its DWARF names no directory, so that it can be moved."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._objects = cache(self._compile)
        self.expected = cache(self._symbolize)

    def _compile(self, compiler: str, flags: tuple[str, ...]) -> Path:
        directory = self._directory / "-".join((compiler, *flags)).replace("=", "")
        directory.mkdir()
        for unit in UNITS:
            apart = ("-ffunction-sections", *(("-fno-ipa-icf",) if compiler == "gcc" else ()))
            run_in(directory, COMPILERS[compiler], "-O2", "-g", "-fPIE", *flags,
                   *(apart if unit.endswith(".cc") else ()), f"-fdebug-prefix-map={directory}=.",
                   "-c", PROGRAMS / "units" / unit)
        return directory

    def build(self, directory: Path, compiler: str, linker: str, packing: Packing) -> Path:
        shutil.copytree(self._objects(compiler, packing.compile), directory)
        objects = [Path(unit).with_suffix(".o") for unit in UNITS]
        run_in(directory, COMPILERS[compiler], *LINKERS[linker], *packing.link, "-pie",
               "-Wl,--build-id", *objects, "-o", "app")
        return directory / "app"

    def _symbolize(self, compiler: str) -> dict[tuple[str, int], list[Frame]]:
        """llvm-symbolizer's frames by symbol and offset, in a build in which nothing overlaps."""
        unmerged = Packing(("-fno-ipa-icf",) if compiler == "gcc" else ())
        program = self.build(self._directory / f"{compiler}.plain", compiler, "lld", unmerged)
        places = [(name, address - code.start, address)
                  for name, code in own_functions(program).items() for address in code]
        answers = output_of(LLVM / "llvm-symbolizer", "--output-style=JSON", "--no-demangle", "-e",
                            program, *(hex(address) for _, _, address in places))
        return {(name, offset): [
            (frame["FunctionName"] if frame is not answer["Symbol"][-1] else "",
             os.path.normpath(frame["FileName"]), frame["Line"], frame["Column"],
             frame["Discriminator"] if frame is answer["Symbol"][0] else 0)
            for frame in answer["Symbol"]]
            for (name, offset, _), answer in zip(places, json.loads(answers), strict=True)}


def own_functions(program: Path) -> dict[str, range]:
    return {name: code for name, code in functions(program).items()
            if "discarded" not in name and name != "_start"}


def own_instructions(program: Path) -> list[int]:
    covered = {address for code in own_functions(program).values() for address in code}
    return [address for address in instructions(program, "-j.text") if address in covered]


def frames_of(place: Json) -> list[Frame]:
    """As `Builder.expected` gives them. llvm-symbolizer's outermost name is only the symbol's."""
    lines = place.get("lines", [])
    return [(frame.get("linkage_name", frame.get("function")) if frame is not lines[-1] else "",
             os.path.normpath(frame.get("file", "")), frame.get("line", 0), frame.get("column", 0),
             frame.get("discriminator", 0) if frame is lines[0] else 0) for frame in lines]
