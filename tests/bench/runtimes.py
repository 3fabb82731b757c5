# SPDX-License-Identifier: BSD-2-Clause
"""How many samples of a real program in each runtime have a named leaf, and a whole stack."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from harness.conda import conda_go, conda_python, has_conda
from harness.go import DEBIAN_GO, STRIPPED, run_go
from harness.paths import BUILD, CHECKOUT, PROGRAMS
from harness.profile import Json
from harness.tools import Tools
from harness.unwind import stacks_of, user_frames

Command = list[str | Path]

TARGET = 0.95
COPIES = 300


def gofmt(tools: Tools, go: Path = DEBIAN_GO) -> Command:
    run_go(tools, "build", STRIPPED, "-o", "gofmt", "cmd/gofmt", go=go)
    return [tools.directory / "gofmt", "-l", Path(run_go(tools, "env", "GOROOT", go=go).strip(),
                                                  "src", "net")]


def rustc(tools: Tools) -> Command:
    if not shutil.which("rustc"):
        return []
    source = tools.write("many.rs", "".join(
        f"pub fn f{n}(v: &[u32]) -> Vec<String> "
        f"{{ v.iter().map(|x| (x + {n}).to_string()).collect() }}"
        for n in range(10 * COPIES)))
    root = tools.check("rustc", "--print", "sysroot").stdout.strip()
    return [Path(root, "bin", "rustc"), "--crate-type=lib", "--emit=metadata", source]


def javac(tools: Tools) -> Command:
    text = (PROGRAMS / "runtimes" / "Work.java").read_text()
    return ["java", "-m", "jdk.compiler/com.sun.tools.javac.Main",
            *(tools.write(f"Work{n}.java", text.replace("class Work", f"class Work{n}"))
              for n in range(COPIES))]


def tsc(tools: Tools) -> Command:
    return ["tsc", "--allowJs", "--outDir", tools.directory, "--target", "es2020",
            *(CHECKOUT / "web").glob("*.js")]


def tabnanny(_: Tools) -> Command:
    return [conda_python(), "-m", "tabnanny", Path(os.__file__).parent] if has_conda() else []


PROGRAMS_BY_RUNTIME: dict[str, Callable[[Tools], Command]] = {
    "Go, Debian's": gofmt,
    "Go, newer": lambda tools: gofmt(tools, conda_go()) if has_conda() else [],
    "Rust": rustc, "Java": javac, "Node.js": tsc, "Python": tabnanny,
}


def is_named(stack: Json) -> bool:
    return "@0x" not in user_frames(stack)[0].get("symbol", "@0x")


def measure(runtime: str, tools: Tools) -> None:
    command = PROGRAMS_BY_RUNTIME[runtime](tools)
    if not command or not shutil.which(command[0]):
        print(f"{runtime:14} SKIPPED: it is not installed")
        return

    profile = tools.record("--jit", "--", *command)
    for pid in profile.pids():
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    stacks = stacks_of(profile.json)
    total = sum(stack["samples"] for stack in stacks)
    named = sum(stack["samples"] for stack in stacks if is_named(stack)) / total
    whole = sum(stack["samples"] for stack in stacks if not stack.get("truncated")) / total
    print(f"{runtime:14} {total:7} {named:6.1%} {whole:6.1%}  "
          f"{'met' if min(named, whole) >= TARGET else 'MISSED'}  {profile.totals.get('lost', '')}")


def main() -> None:
    print("runtime        samples  named  whole")
    for runtime in sys.argv[1:] or PROGRAMS_BY_RUNTIME:
        with tempfile.TemporaryDirectory() as folder, closing(Tools(BUILD, Path(folder))) as tools:
            os.chdir(folder)
            measure(runtime, tools)


if __name__ == "__main__":
    main()
