# SPDX-License-Identifier: BSD-2-Clause
"""Times the reports on a profile of cc1. Usage: python3 -m bench.views BUILD"""

import os
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from harness.browser import chromium
from harness.paths import CHECKOUT
from harness.tools import Tools

from .usage import run_measured

OPENING_LIMIT = 2.0
TRIES = 5

# A frame's callback runs before its paint, and a timer set there runs after it.
UNTIL_PAINTED = """
    const [selector, done] = arguments;
    const check = () => document.querySelector(selector)
        ? setTimeout(() => done(performance.now() / 1000)) : requestAnimationFrame(check);
    requestAnimationFrame(check);
"""


def record_compiler(tools: Tools, folders: tuple[str, ...], *options: str) -> None:
    sources = [path for name in folders for path in sorted((CHECKOUT / "lib" / name).glob("*.c"))]
    print(tools.brprof("record", *options, "-o", tools.profile_path, "--", "cc", "-O2", "-c", "-w",
                       "-D_GNU_SOURCE", f"-I{CHECKOUT}", f"-I{CHECKOUT}/include",
                       *sources).stderr.splitlines()[-1].split(" to ")[0])


def time_commands(tools: Tools) -> None:
    for command in "report", "annotate", "export --format html -o report.html":
        start = time.monotonic()
        tools.brprof(*command.split(), "-i", tools.profile_path)
        print(f"{command}: {time.monotonic() - start:.2f} s")


def measure_exports(tools: Tools) -> None:
    """At a high rate, most of gcc's branches are distinct."""
    record_compiler(tools, ("analysis", "optimize", "report"), "-F", "5000")
    print(f"the profile: {tools.profile_path.stat().st_size / 1e6:.1f} MB")
    output = tools.directory / "export"
    for name in "json", "pprof", "folded", "html":
        run = run_measured(tools.brprof_path, "export", "--format", name, "-i", tools.profile_path,
                           "-o", output)
        print(f"{name}: {output.stat().st_size / 1e6:.1f} MB, in {run.cpu_seconds:.1f} s of CPU "
              f"and {run.peak / 1e6:.0f} MB of memory")
        output.unlink()


def open_once(browser: Any, address: str, selector: str) -> tuple[float, float]:
    """Seconds to the first paint, and the page's CPU time, which other load does not stretch."""
    browser.get("about:blank")
    browser.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
    browser.get(address)
    elapsed = browser.execute_async_script(UNTIL_PAINTED, selector)
    metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    browser.execute_cdp_cmd("Performance.disable", {})
    return elapsed, next(each["value"] for each in metrics if each["name"] == "TaskDuration")


def time_opening(page: Path) -> float:
    """Gives the median of the opening view."""
    empty = page.with_name("empty.html")
    empty.write_text("<p>Nothing</p>")
    subjects = {
        "an empty page": (empty.as_uri(), "p"),
        "the overview": (page.as_uri(), ".flame div"),
        "the branches": (page.as_uri() + "#branches", "td"),
        "a function": (page.as_uri() + "#code", ".block"),
    }
    medians = {}
    print(f"the page: {page.stat().st_size / 1e6:.1f} MB; load average {os.getloadavg()[0]:.1f}")
    with chromium() as browser:
        for name, (address, selector) in subjects.items():
            tries = [open_once(browser, address, selector) for _ in range(TRIES)]
            elapsed, busy = map(statistics.median, zip(*tries))
            medians[name] = float(elapsed)
            print(f"opening {name}: {elapsed:.2f} s, with {busy:.2f} s of CPU")
    return medians["the overview"]


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, \
            closing(Tools(Path(sys.argv[1]).resolve(), Path(directory))) as tools:
        measure_exports(tools)
        record_compiler(tools, ("analysis", "report"))
        time_commands(tools)
        if time_opening(tools.directory / "report.html") > OPENING_LIMIT:
            sys.exit(f"the report takes over {OPENING_LIMIT} s to open")


if __name__ == "__main__":
    main()
