# SPDX-License-Identifier: BSD-2-Clause
"""`./bootstrap demo`, and the README's copy of its output."""

import re

from harness.paths import CHECKOUT


def without_figures(text):
    """The findings may come in either order, and be broken into lines at other words."""
    return sorted(re.sub(r"-?\d[\d,.]*", "N", text).split())


def test_the_demo_prints_what_the_readme_shows(tools):
    shown = re.search(r"```\n(\$ brprof record.*?)```", (CHECKOUT / "README.md").read_text(), re.S)
    script = CHECKOUT / "demo" / "run.sh"
    printed = tools.check("sh", script, tools.brprof_path.parent, "demo").stdout
    assert without_figures(printed) == without_figures(shown[1])
