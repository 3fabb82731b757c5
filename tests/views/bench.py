# SPDX-License-Identifier: BSD-2-Clause
"""Times the reports on a profile of cc1. Usage: bench.py BUILD_DIRECTORY"""

import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from browser import chromium
from harness.tools import Tools

CHECKOUT = Path(__file__).resolve().parents[2]
OPENING_LIMIT = 2.0
TRIES = 5

# A frame's callback runs before its paint, and a timer set there runs after it.
UNTIL_PAINTED = """
    const [selector, done] = arguments;
    const check = () => document.querySelector(selector)
        ? setTimeout(() => done(performance.now() / 1000)) : requestAnimationFrame(check);
    requestAnimationFrame(check);
"""


def record_compiler(tools: Tools) -> None:
    sources = [path for name in ("analysis", "report") for path in
               sorted((CHECKOUT / "lib" / name).glob("*.c"))]
    print(tools.brprof("record", "-o", tools.profile_path, "--", "cc", "-O2", "-c", "-w",
                       "-D_GNU_SOURCE", f"-I{CHECKOUT}", f"-I{CHECKOUT}/include",
                       *sources).stderr.splitlines()[-1].split(" to ")[0])


def time_commands(tools: Tools) -> None:
    for command in "report", "annotate", "export --format html -o report.html":
        start = time.monotonic()
        tools.brprof(*command.split(), "-i", tools.profile_path)
        print(f"{command}: {time.monotonic() - start:.2f} s")


def time_opening(page: Path) -> float:
    """Gives the median of the opening view, from the start of navigation to its first paint."""
    medians = []
    print(f"the page: {page.stat().st_size / 1e6:.1f} MB")
    with chromium() as browser:
        for fragment, selector in ("", ".flame div"), ("#branches", "td"), ("#code", ".block"):
            times = []
            for _ in range(TRIES):
                browser.get("about:blank")
                browser.get(page.as_uri() + fragment)
                times.append(float(browser.execute_async_script(UNTIL_PAINTED, selector)))
            medians.append(statistics.median(times))
            print(f"opening {fragment or 'it'}: {medians[-1]:.2f} s, at worst {max(times):.2f} s")
    return medians[0]


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, \
            closing(Tools(Path(sys.argv[1]).resolve(), Path(directory))) as tools:
        record_compiler(tools)
        time_commands(tools)
        if time_opening(tools.directory / "report.html") > OPENING_LIMIT:
            sys.exit(f"the report takes over {OPENING_LIMIT} s to open")


if __name__ == "__main__":
    main()
