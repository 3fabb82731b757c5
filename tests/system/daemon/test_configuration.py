# SPDX-License-Identifier: BSD-2-Clause
"""The configuration file, and reloading it."""

import re

import pytest

from harness.paths import CHECKOUT
from harness.waiting import wait_for

SHIPPED = CHECKOUT / "config" / "brprofd.conf"
COMMAND_LINE_ONLY = {"config", "replay", "pid", "help", "version"}
PLAIN = "[sampling]\nsource = stacks\nfrequency = 77\n"


@pytest.fixture
def idle(tools, spin):
    return "--pid", tools.start(spin, "wait").pid


@pytest.mark.parametrize("text", [
    PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    b"; note\n  [ Sampling ]  \n\tSOURCE=Stacks\n\n   Frequency  =  '77'  # Hz",
    ("# note\n" + PLAIN).replace("\n", "\r").encode(),
    PLAIN.replace(" ", "\xa0").encode(),
], ids=["CRLF and a BOM", "case, blanks and comments", "CR", "no-break spaces"])
def test_file_from_any_editor_works(daemon, idle, text):
    daemon.config.write_bytes(text)
    status = daemon.start(*idle).status()
    assert (status["source"], status["frequency"]) == ("stacks", 77)


def test_option_overrides_the_file(daemon, idle):
    daemon.config.write_text(PLAIN)
    assert daemon.start(*idle, "-F", 11).status()["frequency"] == 11


@pytest.mark.unprivileged
@pytest.mark.parametrize("line, words", [
    ("frequencey = 5", "frequencey"), ("callers = many", "many"), ("memory = -1", "memory"),
    ("drain_interval = 0", "drain_interval"), ("listen = off", "[server]"),
    ("frequency = 5", "line 3"), ("no equals sign", "expected"), ("[unclosed", "expected"),
])
def test_mistake_is_named_with_its_file_and_line(daemon, tools, line, words):
    daemon.config.write_text(f"{PLAIN}{line}\n")
    complaint = tools.run(*daemon.command("--replay", "unread")).complaint()
    assert f"{daemon.config}, line 4" in complaint and words in complaint


@pytest.mark.unprivileged
def test_shipped_file_lists_every_key_with_its_default(tools):
    text = tools.check(tools.brprofd_path, "--help").stdout
    options = dict(re.findall(r"^ +(?:-\w, )?--([\w-]+)(.*(?:\n {8,}[^ -].*)*)", text, re.M))
    keys = {key.replace("_", "-"): value
            for key, value in re.findall(r"^#(\w+) = ?(.*)", SHIPPED.read_text(), re.M)}
    assert set(keys) == set(options) - COMMAND_LINE_ONLY
    for key, value in keys.items():
        stated = re.search(r"\(default ([^)]*)\)", options[key])
        assert (stated[1] if stated else "") == value, key


def test_shipped_file_is_valid_with_every_default_spelled_out(daemon, idle):
    daemon.config.write_text(re.sub(r"^#(?=\w+ = \S)", "", SHIPPED.read_text(), flags=re.M))
    assert daemon.start(*idle).status()["frequency"] == 49


@pytest.mark.slow
def test_reload_applies_changes_in_a_new_window_and_keeps_the_counts(daemon, tools, spin):
    daemon.config.write_text(PLAIN)
    daemon.start("--pid", tools.start(spin, "main").pid).wait_for_samples(1)
    assert "reloaded" in daemon.reload(PLAIN.replace("77", "500"))
    status = daemon.status()
    assert status["frequency"] == 500

    def frequencies():
        return {window["frequency"] for window in daemon.profile().json["windows"]
                if window["totals"]["samples"]}

    # The next samples in the totals may be the old source's last, whose names were being read.
    wait_for(lambda: 500 in frequencies(), "a sample at the new rate")
    assert frequencies() == {77, 500}


def test_bad_reload_keeps_all_the_old_settings(daemon, tools, spin):
    daemon.config.write_text(PLAIN)
    daemon.start("--pid", tools.start(spin, "main").pid)
    assert "line 4" in daemon.reload(PLAIN.replace("77", "500") + "callers = many\n")
    status = daemon.status()
    assert status["frequency"] == 77
    daemon.wait_for_samples(status["totals"]["samples"] + 1)
    assert daemon.metrics()["brprof_failed_reloads_total"] == 1


@pytest.mark.parametrize("value, name", [
    ('"{}/a ;b" ; note', "a ;b"), ("'{}/a #b'# note", "a #b"), ("{}/a;b#c ; note", "a;b#c")])
def test_value_is_cut_only_at_a_comment(tools, daemon, idle, value, name):
    daemon.config.write_text(f"[history]\nstate_dir = {value.format(tools.directory)}\n")
    command = daemon.command(*idle)
    del command[command.index("--state-dir"):command.index(daemon.state) + 1]
    daemon.adopt(tools.start(*command)).stop()
    assert (tools.directory / name / "history.db").exists()


@pytest.mark.unprivileged
@pytest.mark.parametrize("line, words", [
    ('cgroup = "/a', "quotes"), ('cgroup = "/a" b', "quotes"), ("cgroup = “/a”", "plain quotes"),
    ("[history] max_age = 30d", "line of its own")])
def test_line_is_never_read_in_part(daemon, tools, line, words):
    daemon.config.write_text(f"{PLAIN}{line}\n")
    complaint = tools.run(*daemon.command("--replay", "unread")).complaint()
    assert "line 4" in complaint and words in complaint
