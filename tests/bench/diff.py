# SPDX-License-Identifier: BSD-2-Clause
"""How often diff sees a change where there is none, and finds the one that there is.

Usage: python3 -m bench.diff BUILD [FOLDER]. Profiles that are already in FOLDER are used again.
"""

import itertools
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.lookahead import workloads
from harness.paths import PROGRAMS
from harness.profile import Json
from harness.workloads import compile_c

TRIES = 10
GATES = (("--fail-above", "5"), ("--fail-slower", "5"), ("--fail-slower", "20"))
REAL_PROGRAMS = ("xz", "sqlite3", "cc1")
UNLIKE = ("-F", "499", "--depth", "32")


class Bench:
    def __init__(self, brprof: Path, folder: Path) -> None:
        self.brprof = brprof
        self.folder = folder

    def record(self, name: str, command: Sequence[str], options: Sequence[str] = (),
               source: Path = Path("/dev/null")) -> Path:
        path = self.folder / f"{name}.brprof"
        if not path.exists():
            with open(source, "rb") as stdin:
                subprocess.run([self.brprof, "record", "--source", "lookahead", *options,
                                "-o", path, "--", *command], stdin=stdin, stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL, check=True)
        return path

    def diff(self, before: Path, after: Path) -> Json:
        result: Json = json.loads(
            subprocess.check_output([self.brprof, "diff", "--json", before, after]))
        return result

    def status(self, before: Path, after: Path, gate: Sequence[str]) -> int:
        return subprocess.run([self.brprof, "diff", *gate, before, after], check=False,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode

    def runs(self, name: str, command: Sequence[str], options: Sequence[str] = ()) -> list[Path]:
        return [self.record(f"{name}-{number}", command, options) for number in range(TRIES)]

    def no_change(self, name: str, command: Sequence[str]) -> None:
        runs = self.runs(name, command)
        pairs = list(itertools.combinations(runs, 2))
        alike = [self.diff(*pair) for pair in pairs]
        unlike = [self.diff(*pair)
                  for pair in zip(runs, self.runs(f"{name}-unlike", command, UNLIKE))]
        seconds = [diff["cpu_time"][side] for diff in alike for side in ("before", "after")]
        print(f"{name:8} {min(seconds):.2f} to {max(seconds):.2f} s, about "
              f"{alike[0]['comparisons']} comparisons; no share or rate changed in "
              f"{sum(not diff['changes'] for diff in alike)} of {len(pairs)}, and in "
              f"{sum(not diff['changes'] for diff in unlike)} of {TRIES} with {' '.join(UNLIKE)}")
        for gate in GATES:
            passed = sum(self.status(*pair, gate) == 0 for pair in pairs)
            print(f"{'':8} {' '.join(gate)} passed {passed} of {len(pairs)}", flush=True)

    def became_random(self, coin: str) -> None:
        pairs = list(itertools.product(self.runs("alternate", [coin, "alternate", "500"]),
                                       self.runs("coin", [coin, "random", "500"])))
        failed = sum(self.status(*pair, GATES[0]) == 1 for pair in pairs)
        print(f"coin     a branch that went from alternating to random failed "
              f"{' '.join(GATES[0])} in {failed} of {len(pairs)}", flush=True)

    def moved(self, name: str, pairs: Sequence[tuple[Path, Path]]) -> None:
        """The compiler chooses which way is the taken one, so 10% stands for 90% too."""
        def is_the_one(change: Json) -> bool:
            return bool(change["kind"] == "direction" and abs(change["after"]["percent"] - 50) < 8
                        and abs(abs(change["before"]["percent"] - 50) - 40) < 8)

        lists = [self.diff(*pair)["changes"] for pair in pairs]
        found = sum(bool(changes) and is_the_one(changes[0]) for changes in lists)
        print(f"{name:8} the branch that went from 90% to 50% came first in {found} of {TRIES}",
              flush=True)


def letters(path: Path, percent: int) -> Path:
    block = bytes(random.Random(1).choices(b"ab", (percent, 100 - percent), k=2**20))
    path.write_bytes(block * 64)
    return path


def measure(bench: Bench) -> None:
    choose = str(compile_c(PROGRAMS / "choose.c", bench.folder / "choose"))
    bench.no_change("choose", [choose, "90", "500"])
    bench.moved("choose", [(bench.record(f"choose-{number}", [choose, "90", "500"]),
                            bench.record(f"choose-{number}-moved", [choose, "50", "500"]))
                           for number in range(TRIES)])

    coin = str(compile_c(PROGRAMS / "coin.c", bench.folder / "coin"))
    bench.no_change("coin", [coin, "random", "500"])
    bench.became_random(coin)

    for name in REAL_PROGRAMS:
        bench.no_change(name, workloads.prepare(name, bench.folder).command)

    mostly, half = letters(bench.folder / "mostly", 90), letters(bench.folder / "half", 50)
    bench.moved("tr", [(bench.record(f"tr-{number}-first", ["tr", "-d", "a"], source=mostly),
                        bench.record(f"tr-{number}-moved", ["tr", "-d", "a"], source=half))
                       for number in range(TRIES)])


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        measure(Bench(Path(sys.argv[1]) / "brprof", Path([*sys.argv, temporary][2])))


if __name__ == "__main__":
    main()
