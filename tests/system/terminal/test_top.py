# SPDX-License-Identifier: BSD-2-Clause
"""top, in tmux."""

import re
import signal
import sqlite3
from contextlib import closing

import pytest

from harness.patterns import Patterns
from harness.recording import Entry, Recording, Type, running_app
from .terminals import COLUMNS, LINES

FAST = ("--interval", "100ms")


def two_programs():
    """app has 600 samples, and a branch that is taken in 200 of 600 runs; other has 200."""
    recording = running_app()
    recording.map(0x200000, 0x1000, "/nowhere/libone.so")
    loop = Entry(0x1030, 0x1000, Type.JUMP, predicted=True)
    recording.sample([loop, Entry(0x1010, 0x1020, Type.COND, mispredicted=True), loop], times=200)
    recording.sample([loop, loop], ip=0x200010, times=400)
    recording.exec("other", pid=7)
    recording.sample([loop] * 30, pid=7, times=200)
    return recording


def browse(tools, tmux, recording, *prefix):
    tools.brprof("import", "-o", tools.profile_path, tools.write("perf.data", recording))
    tmux.start(*prefix, tools.brprof_path, "top", "-i", tools.profile_path)


def watch(tools, tmux, daemon):
    tmux.start(tools.brprof_path, "top", "--socket", daemon.socket, *FAST)


def samples_on(screen):
    return re.search(r"([\d,]+) samples", screen)[1]


def test_processes_lead_to_functions_and_branches(tools, tmux):
    browse(tools, tmux, two_programs())
    tmux.wait_for("800 samples and 7,400 branches", r"75\.0% .* 600 +1,400 .* 4242  app\n.*25\.0%",
                  "q quit  Enter functions")
    tmux.press("Down", "Enter")
    tmux.wait_for(r"app \(4242\) › functions", r"66\.7% .*\[libone.so\].*\n.*33\.3% .*\[app\]")
    tmux.press("Down", "Enter")
    tmux.wait_for(r"› \[app\] › branches", r" 200 +33\.3% +200 +100\.0% .*app\+0x10 +app\+0x20")
    tmux.press("Escape")
    tmux.wait_for("› functions +2 of 2")
    tmux.press("Left")
    tmux.wait_for("^ processes +2 of 3")
    tmux.quit()


@pytest.mark.parametrize("filters, samples", [((), 650), (("--thread", "io"), 50)])
def test_threads_are_one_row_of_their_process(tools, tmux, filters, samples):
    recording = two_programs()
    recording.start_thread(5000, "io")
    recording.sample(times=50, thread=5000)
    tools.replay(recording)
    tmux.start(tools.brprof_path, "top", "-i", tools.profile_path, *filters)
    tmux.wait_for(rf" {samples} .* 4242  app\b")


def test_rate_of_few_branches_is_thin_though_their_count_was_scaled(tools, tmux):
    recording = running_app()
    recording.sample([Entry(0x1010, 0x1020, mispredicted=True)], times=29)
    tools.brprof("import", "-o", tools.profile_path, tools.write("perf.data", recording))
    with closing(sqlite3.connect(tools.profile_path)) as database, database:
        database.execute("UPDATE windows SET slowdown = 10")
    tmux.start(tools.brprof_path, "top", "-i", tools.profile_path)
    tmux.wait_for(r" 290 .*~100\.0%")
    tmux.quit()


def test_sorting_and_finding(tools, tmux):
    browse(tools, tmux, two_programs())
    tmux.wait_for("▼Share", r"app\n.*other")
    tmux.press("s")
    tmux.wait_for("▼Branches", r"other\n.*app")
    tmux.press("s")
    tmux.wait_for("▼Misses", r"app\n.*other")

    tmux.press("/", "O", "T", "q")
    tmux.wait_for("Nothing matches", "Find: OTq")
    tmux.press("BSpace", "Enter")
    assert "app" not in tmux.wait_for("processes with 'OT' +1 of 1", "other", "q quit")
    tmux.press("Escape")
    tmux.wait_for("1 of 3")
    tmux.quit("C-c")


def test_it_scrolls_and_survives_any_size(tools, tmux):
    recording = Recording()
    for pid in range(1, 101):
        recording.exec(f"task{pid}", pid=pid)
        recording.sample(pid=pid, times=101 - pid)
    browse(tools, tmux, recording)
    tmux.wait_for("1 of 101")
    tmux.press("End")
    tmux.wait_for("101 of 101", r"task100\n q quit")

    tmux.resize(40, 8)
    tmux.wait_for(r"\A(.*\n){6}.*task100\n q quit")
    for size in (2, 2), (200, 3), (7, 50):
        tmux.resize(*size)
        tmux.press("C-l")
    tmux.resize(COLUMNS, LINES)
    tmux.wait_for(r"Samples.*Command", rf"\A(.*\n){{{LINES - 2}}}.*task100\n q quit")
    tmux.press("PageUp")
    tmux.wait_for(f"{101 - (LINES - 5)} of 101")
    tmux.quit()


def test_hostile_names_stay_text(tools, tmux):
    recording = Recording()
    recording.exec(b"\x1b]2;x\x07%s%n\n\xff")
    recording.map(0x1000, 0x1000, "/nowhere/\x1b[2J\u202e" + "日本語" * 60)
    recording.sample([Entry(0x1010, 0x1000)])
    browse(tools, tmux, recording)

    tmux.wait_for(re.escape(r"\x1b]2;x\x07%s%n\x0a\xff"))
    tmux.press("Enter")
    tmux.wait_for(r"100\.0%.*" + re.escape(r"[\x1b[2J\xe2\x80\xae") + r".*\n\n")
    tmux.press("Enter")
    tmux.wait_for(r"\A brprof top.*\n.*\n.*日本語.* › branches +1 of 1\n", r"\+0x10 .*\n\n")
    assert tmux.tell("display-message", "-p", "#{pane_title}").strip() != "x"
    tmux.quit()


@pytest.mark.parametrize("setting, coloured", [("NO_COLOR=", True), ("NO_COLOR=1", False)])
def test_colour(tools, tmux, setting, coloured):
    browse(tools, tmux, two_programs(), "env", "LC_ALL=C", setting)
    tmux.wait_for("━━.* app")
    assert bool(re.search(r"\x1b\[[34][0-7]m", tmux.screen("-e"))) == coloured


def test_it_is_live_until_paused(tools, tmux, daemon, spin):
    daemon.start("--pid", tools.start(spin, "main").pid, "-F", 499)
    watch(tools, tmux, daemon)
    first = samples_on(tmux.wait_for("live$", " spin"))
    tmux.wait_for(rf"^ (?!{first} )[\d,]+ samples")

    tmux.press("p")
    paused = samples_on(tmux.wait_for("paused$"))
    daemon.wait_for_samples(daemon.status()["totals"]["samples"] + 300)
    tmux.press("Enter")
    assert samples_on(tmux.wait_for(" count +spin")) == paused

    tmux.press("p")
    tmux.wait_for("live$", rf"^ (?!{paused} )[\d,]+ samples", " count +spin", "t span 10 s")
    tmux.press("t")
    tmux.wait_for("t span 5 min")
    tmux.quit()


def test_it_outlives_a_restart_and_answers_keys_while_the_daemon_hangs(tools, tmux, daemon):
    daemon.replay(two_programs())
    tmux.start(tools.brprof_path, "top", "--socket", daemon.socket, "--span", "1h", *FAST)
    tmux.wait_for("800 samples")
    daemon.stop()
    tmux.wait_for("retrying$", "cannot reach the daemon", "4242  app")

    recording = running_app()
    recording.sample(times=5)
    daemon.replay(recording)
    tmux.wait_for("live$", "805 samples")

    daemon.process.signal(signal.SIGSTOP)
    try:
        tmux.wait_for("waiting$")
        tmux.press("Enter")
        tmux.wait_for("› functions", "libone")
        tmux.quit()
    finally:
        daemon.process.signal(signal.SIGCONT)


@pytest.mark.unprivileged
@pytest.mark.parametrize("setting, source, words", [
    ("A=", "--socket", "is brprofd running"), ("A=", "-i", "absent"),
    ("TERM=dumb", "-i", "TERM"), ("TERM=nonesuch", "-i", "TERM")])
def test_a_bad_start_gets_one_line(tools, tmux, setting, source, words):
    tmux.start("env", setting, tools.brprof_path, "top", source, "absent")
    status, errors = tmux.ending()
    assert status == 1 and words in errors and len(errors.splitlines()) == 1


@pytest.mark.unprivileged
def test_it_needs_a_terminal(tools):
    assert "brprof report" in tools.try_brprof("top", "-i", "absent").complaint()


def test_estimates_lead_to_the_unpredictable_branch(tools, tmux):
    tmux.start(tools.brprof_path, "top", "-i", Patterns(tools).record(150, "coin", "period_4"))
    tmux.wait_for("mispredictions are estimated", r"Est\. missed")
    tmux.press("Enter", "s", "s", "s")
    tmux.wait_for(r"▼Est\. share.*\n.* 2\d\.\d% +coin ", r" 0\.\d% +period_4 ")
    tmux.press("Enter")
    tmux.wait_for(r"› coin › branches", r" [45]\d\.\d% +cond")
