# SPDX-License-Identifier: BSD-2-Clause
"""How far look-ahead's profiles of real programs are from callgrind's exact counts."""

import sys
import tempfile
from pathlib import Path
from statistics import mean

from harness.accuracy import measure
from harness.lookahead import workloads

# Callgrind is slow, but the pointer chaser must outgrow the caches.
SCALE = 0.4
SCALES = {"lame": 0.15, "mawk": 0.15, "perl": 0.15, "bzip2": 0.15, "tsort": 0.7}
TRACES = 6000


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        results = [measure(name, Path(folder), SCALES.get(name, SCALE), TRACES)
                   for name in sys.argv[1:] or workloads.ACCURACY]
    print(f"mean: off by {mean(result.error for result in results):.1f} points, "
          f"overlap {mean(result.overlap for result in results):.1f}%")


if __name__ == "__main__":
    main()
