# SPDX-License-Identifier: BSD-2-Clause
"""The dashboard and the rules, against a Prometheus that scrapes real daemons."""

import json
import math
import re
from contextlib import ExitStack, closing
from string import Template

import pytest

from harness.daemon import Daemon
from harness.recording import Entry, running_app
from harness.waiting import wait_for
from .prometheus import CONFIG, Prometheus, reserved_address

DASHBOARD = json.loads((CONFIG / "grafana.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
MACHINES = "live", "ahead", "recorded", "scripted", "down"


def scripted(times):
    """Of four branches one is mispredicted, and each block takes 5 cycles."""
    recording = running_app()
    recording.sample([Entry(0x1010, 0x1000, cycles=5, mispredicted=n == 0, predicted=n > 0)
                      for n in range(4)], times=times)
    recording.lose(times)
    return recording


class Scene:
    """A replay's counters stand still, so each replaying daemon is restarted with more."""

    def __init__(self, stack, tools, spin, recordings):
        self.address = {name: stack.enter_context(reserved_address())
                        for name in (*MACHINES, "prometheus", "absent fleet")}
        self.prometheus = Prometheus(tools, self.address["prometheus"],
                                     [self.address[name] for name in MACHINES])
        self.daemons = {name: stack.enter_context(closing(Daemon(tools, name)))
                        for name in MACHINES}
        subject = tools.start("nice", spin, "main")
        self.sample("live", subject, "--url", f"http://{self.address['absent fleet']}")
        self.sample("ahead", subject, "--source", "lookahead")

        self.replay("recorded", scripted(1), "unit")
        self.replay("scripted", scripted(1), "comm")
        self.wait_for_mispredictions(recorded=1, scripted=1)
        self.daemons["recorded"].stop()
        self.daemons["scripted"].stop()
        self.replay("recorded", recordings / "skl-lbr32-kernel-user.data", "unit")
        self.replay("scripted", scripted(3), "comm")
        self.wait_for_mispredictions(recorded=21, scripted=3)

    def wait_for_mispredictions(self, **counts):
        wanted = {(self.address[name], count) for name, count in counts.items()}
        wait_for(lambda: wanted <= self.prometheus.query(
            "brprof_mispredictions_total", "instance").items(), f"a scrape of {counts}")

    def sample(self, name, subject, *options):
        self.daemons[name].start("--pid", subject.pid, "--listen", self.address[name],
                                 "--drain-interval", "200ms", *options, env={"no_proxy": "*"})

    def replay(self, name, recording, breakdown):
        self.daemons[name].replay(recording, "--listen", self.address[name],
                                  "--breakdown", breakdown)

    def show(self, target, machine=None, breakdown="unit"):
        """Run a panel's query, with the variables filled in as Grafana would."""
        expression = Template(target["expr"]).substitute(
            instance=self.address.get(machine, ".+"), breakdown=breakdown, __rate_interval="10m")
        return self.prometheus.query(expression)


@pytest.fixture(scope="module")
def scene(module_tools, spin, recordings):
    with ExitStack() as stack:
        yield Scene(stack, module_tools, spin, recordings)


@pytest.mark.parametrize("title", PANELS)
def test_every_query_of_a_panel_gives_numbers(scene, title):
    def numbers(target, breakdown):
        values = scene.show(target, breakdown=breakdown)
        return values if all(map(math.isfinite, values.values())) else None

    assert PANELS[title]["targets"]
    for target in PANELS[title]["targets"]:
        for breakdown in "unit", "comm":
            series = wait_for(lambda: numbers(target, breakdown), target["expr"])
            legend = re.findall(r"{{(\w+)}}", target["legendFormat"])
            for labels in series:
                assert not legend or any(f"'{name}':" in labels for name in legend)


def test_panels_show_what_was_replayed(scene):
    def value(title, machine):
        [number] = scene.show(PANELS[title]["targets"][0], machine, "comm").values()
        return number

    assert value("Misprediction rate", "scripted") == pytest.approx(1 / 4)
    assert value("Misprediction rate by $breakdown", "scripted") == pytest.approx(1 / 4)
    assert value("Cycles a block by $breakdown", "scripted") == pytest.approx(5)
    assert 3 < value("Cycles a block", "scripted") <= 7

    # perf finds 21 mispredictions in 387 branches. Prometheus extrapolates a little.
    assert value("Misprediction rate", "recorded") == pytest.approx(21 / 387, rel=0.1)
    assert (value("Machines up", "down"), value("Machines down", "down")) == (0, 1)


def test_machine_variable_lists_every_target(scene):
    [variable] = [item for item in DASHBOARD["templating"]["list"] if item["type"] == "query"]
    selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
    listed = scene.prometheus.get(f"label/{label}/values", {"match[]": selector})["data"]
    assert set(listed) == {scene.address[name] for name in MACHINES}


def test_everything_that_a_rule_selects_is_served(scene):
    rules = scene.prometheus.rules()
    selectors = {selector for rule in rules
                 for selector in re.findall(r"(?<![:\w])brprof_\w+(?:{.*?})?", rule["query"])}
    assert 'brprof_dropped_total{reason="table_full"}' in selectors
    for selector in selectors:
        # A recording has no units, so all of it is in the one that the rules leave out.
        selector = selector.replace('unit!~"other|expired"', 'unit="other"')
        name, label, choices = re.fullmatch(r'(\w+)(?:{(\w+)=~?"(.*)"})?', selector).groups()
        served = scene.prometheus.query(name, label or "")
        assert served and (not label or set(choices.split("|")) <= set(served)), selector


def test_rules_run_without_error_and_notice_the_missing_daemon(scene):
    down = f'ALERTS{{alertname="BrprofDown", instance="{scene.address["down"]}"}}'
    wait_for(lambda: scene.prometheus.query(down), "the alert")
    wait_for(lambda: all(rule["health"] == "ok" for rule in scene.prometheus.rules()), "each rule")


def test_sources_passed_over_are_those_that_doctor_rules_out(scene, tools):
    report = tools.brprof("doctor").stdout.partition("auto picks it")[0]
    ruled_out = re.findall(r"^(?:hardware|lookahead) +no", report, re.M)
    assert scene.prometheus.query("brprof_sources_passed_over", "instance") == {
        scene.address["live"]: len(ruled_out)}


def test_source_that_was_asked_for_is_no_fall_back(daemon, tools, spin):
    daemon.start("--pid", tools.start(spin, "wait").pid, "--source", "stacks")
    assert "brprof_sources_passed_over" not in daemon.metrics()
