# SPDX-License-Identifier: BSD-2-Clause
"""How much of what real programs ran is missing from their exports, by callgrind's exact counts."""

import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from harness.accuracy import BRPROF, STRINGS, record_traces
from harness.callgrind import count_exactly
from harness.lookahead import workloads

PROGRAMS = ["lame", "mawk", "xz"]
SCALE = 0.05
TRACES = 3000


def measure(name: str, folder: Path) -> None:
    workload = workloads.prepare(name, folder, SCALE)
    record_traces(workload, folder / "profile", TRACES)
    exact = count_exactly(workload.command, workload.environment(STRINGS), folder)
    files: Counter[str] = Counter()
    for (path, _), count in exact.executed.items():
        files[path] += count
    [(binary, executed)] = files.most_common(1)

    export = subprocess.run([BRPROF, "export", "-f", "bolt", "--binary", binary, "-i",
                             folder / "profile"], capture_output=True, text=True, check=True)
    covered = {address for start, end in re.findall(r"^[Ff] (\w+) (\w+)", export.stdout, re.M)
               for address in range(int(start, 16), int(end, 16) + 1)}
    missing = sum(count for (path, address), count in exact.executed.items()
                  if path == binary and address not in covered)
    inferred = re.search(r"([\d.]+%) of the code's runs are inferred", export.stderr)
    print(f"{name:8} {inferred[1] if inferred else '0%'} inferred; {100 * missing / executed:.2f}% "
          f"of the executions of conditional branches are exported as never run")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in PROGRAMS:
            measure(name, Path(folder))


if __name__ == "__main__":
    main()
