# SPDX-License-Identifier: BSD-2-Clause
"""The files in config/, as far as they can be judged without a daemon."""

import json
import re
from itertools import combinations, product
from pathlib import Path

import pytest

from .prometheus import CONFIG

pytestmark = pytest.mark.unprivileged

CASES = Path(__file__).parent / "alerts_test.yml"


def test_every_alert_fires_when_it_should_and_only_then(tools):
    alerts = set(re.findall(r"- alert: (\w+)", (CONFIG / "alerts.yml").read_text()))
    assert alerts == set(re.findall(r"alertname: (\w+)\n +exp_alerts:", CASES.read_text()))
    assert "SUCCESS" in tools.check("promtool", "test", "rules", CASES).stdout


@pytest.mark.parametrize("name", ["prometheus.yml", "parca.yaml", "brprof.alloy"])
def test_scrapers_ask_where_the_daemon_listens(tools, name):
    help_text = tools.check(tools.brprofd_path, "--help").stdout
    address = re.search(r"--listen .*\(default (.*)\)", help_text)[1]
    assert f'"{address}"' in (CONFIG / name).read_text()


def test_panels_neither_overlap_nor_use_an_undeclared_variable():
    def cells(panel):
        x, y, width, height = (panel["gridPos"][key] for key in "xywh")
        assert x + width <= 24
        return set(product(range(x, x + width), range(y, y + height)))

    text = (CONFIG / "grafana.json").read_text()
    dashboard = json.loads(text)
    for one, other in combinations(dashboard["panels"], 2):
        assert one["id"] != other["id"] and not cells(one) & cells(other)
    declared = {variable["name"] for variable in dashboard["templating"]["list"]}
    assert set(re.findall(r"\$\{?([a-z]+)", text)) == declared
