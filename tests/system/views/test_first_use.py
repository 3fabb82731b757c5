# SPDX-License-Identifier: BSD-2-Clause
"""What a newcomer types first, and what `report` says before and beside its tables."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness.recording import Entry, Recording, running_app
from harness.users import ALICE
from .subjects import BASE, SOURCES, link, offsets_of_labels, running, save


def with_own_run_directory(tools, *arguments, socket=None):
    """Runs brprof where the default socket is absent, or leads to the given one."""
    script = "mount -t tmpfs none /run && mkdir /run/brprof && "
    script += f"ln -s {socket} /run/brprof/io.brprof && " if socket else ""
    return tools.run("unshare", "--mount", "sh", "-c", script + 'exec "$@"', "sh",
                     tools.brprof_path, *arguments)


def test_results_begin_after_one_line(tools, walk):
    lines = tools.brprof("report", walk.profile).stdout.splitlines()
    assert re.fullmatch(r"walk: 160 samples.*, [\d,]+ branches; source \w+", lines[0])
    assert lines[1] == "" and lines[2].startswith("Hot functions")
    assert re.search(r"^Samples +160: 100.0% user$",
                     tools.brprof("report", walk.profile, "--verbose").stdout, re.M)


@pytest.mark.parametrize("backwards, mentioned", [(1, False), (50, True)])
def test_a_loss_is_mentioned_if_it_matters(tools, backwards, mentioned):
    recording = running_app()
    recording.sample([Entry(0x1010, 0x1000)] * 2, times=200)
    recording.sample([Entry(0x1010, 0x1000), Entry(0x1020, 0x1800)], times=backwards)
    line = f"Lost      {backwards} ranges that ran backwards"
    assert mentioned == (line in tools.brprof("report", save(tools, recording)).stdout)
    assert line in tools.brprof("report", tools.profile_path, "--verbose").stdout


def test_lost_records_are_always_mentioned(tools):
    recording = running_app()
    recording.sample([Entry(0x1010, 0x1000)], times=1000)
    recording.lose(1)
    report = tools.brprof("report", save(tools, recording)).stdout
    assert report.splitlines()[1].startswith("Lost      1 records that perf lost")


@pytest.mark.parametrize("named, with_option", [
    ("report data", "report -i data"), ("export -f folded data", "export -f folded -i data"),
    ("annotate data", "annotate -i data"), ("annotate main data", "annotate main -i data"),
    ("annotate data main", "annotate main -i data"),
])
def test_a_profile_needs_no_option(tools, walk, named, with_option):
    shutil.copy(walk.profile, tools.directory / "data")
    tools.write("main", "a file that has a function's name")
    assert tools.brprof(*named.split()).stdout == tools.brprof(*with_option.split()).stdout != ""


def test_a_missing_profile_is_not_taken_for_a_function(tools):
    assert "absent.brprof" in tools.try_brprof("annotate", "absent.brprof").complaint()


def test_without_a_daemon_the_last_recording_is_read(tools, walk):
    assert "brprof record" in with_own_run_directory(tools, "report").complaint()
    shutil.copy(walk.profile, tools.profile_path)
    for command in ["report"], ["annotate", "nest"], ["export", "-f", "folded"]:
        result = with_own_run_directory(tools, *command)
        assert "reading profile.brprof" in result.stderr
        assert result.stdout == tools.brprof(*command, "-i", walk.profile).stdout

    assert "daemon" in with_own_run_directory(tools, "report", "--since", "1h").complaint()
    assert "daemon" in tools.try_brprof("report", "--socket", "absent").complaint()
    os.chown(tools.profile_path, ALICE.uid, ALICE.gid)
    assert "daemon" in with_own_run_directory(tools, "report").complaint()


def test_a_daemon_that_answers_comes_before_the_last_recording(tools, walk, daemon):
    recording = running_app()
    recording.sample(times=7)
    daemon.replay(recording)
    shutil.copy(walk.profile, tools.profile_path)
    result = with_own_run_directory(tools, "report", socket=daemon.socket)
    assert result.stdout.startswith("app: 7 samples")


@pytest.mark.parametrize("name, form", [
    ("x.html", "html"), ("X.JSON", "json"), ("x.pb.gz", "pprof"), ("x.folded", "folded")])
def test_the_suffix_chooses_the_format(tools, walk, name, form):
    tools.brprof("export", walk.profile, "-o", name)
    assert (tools.directory / name).read_bytes() == \
        tools.brprof("export", walk.profile, "-f", form).output


def test_a_given_format_beats_the_suffix_and_an_unknown_suffix_gets_the_list(tools, walk):
    tools.brprof("export", walk.profile, "-f", "folded", "-o", "x.html")
    assert "main;nest 80" in (tools.directory / "x.html").read_text()
    assert ".html" in tools.try_brprof("export", walk.profile, "-o", "x.svg").complaint(2)


@pytest.mark.unprivileged
@pytest.mark.parametrize("words", ["", "report", "record", "fleet", "fleet init"])
def test_help_takes_a_command(tools, words):
    assert tools.brprof("help", *words.split()).stdout == \
        tools.brprof(*words.split(), "--help").stdout


@pytest.mark.unprivileged
def test_a_mistyped_command_gets_the_nearest(tools):
    assert "nearest is 'report'" in tools.try_brprof("reprot").complaint(2)
    assert "nearest" not in tools.try_brprof("frobnicate").complaint(2)


def test_the_overview_leaves_out_trifles(tools):
    recording = running_app()
    recording.sample([Entry(0x1010, 0x1000)], times=1000)
    recording.sample([Entry(0x1777, 0x1000)])
    profile = save(tools, recording)
    assert "Hot branches (1 of 2)" in tools.brprof("report", profile).stdout
    for option in ["-n", 10], ["-v", "branches"], ["--binary", "app"]:
        assert "app+0x777" in tools.brprof("report", profile, *option).stdout


def unnamed(tools, *arguments):
    return json.loads(tools.brprof("report", "--json", *arguments).stdout)["unnamed"]


def test_a_stripped_program_gets_a_remedy_that_works(tools):
    (tools.directory / "kept").mkdir()
    whole = link(SOURCES / "walk.s", tools.directory / "kept/walk")
    tools.check("strip", whole, "-o", "walk")
    recording = running(tools.directory / "walk")
    recording.sample(ip=BASE + offsets_of_labels(whole, "main")["nest"], times=10)
    report = tools.brprof("report", save(tools, recording)).stdout

    assert "100% of the samples are in functions of walk that have no name" in report
    assert "--symbols DIR" in report and report.index("Hot functions") < report.index("No names")
    assert unnamed(tools, tools.profile_path, "--symbols", "kept") == []


def test_a_system_file_gets_its_package(tools):
    if not shutil.which("dpkg-query"):
        pytest.skip("needs dpkg")
    program = Path(shutil.which("gzip")).resolve()
    package = tools.check("dpkg-query", "--search", "*/bin/gzip").stdout.split(":")[0]
    recording = running(program)
    recording.sample(ip=BASE + program.stat().st_size // 2, times=10)

    [found] = unnamed(tools, save(tools, recording))
    assert (found["file"], found["share"]) == (str(program), 1)
    assert f"{package}-dbgsym" in found["remedy"] and "DEBUGINFOD_URLS" in found["remedy"]


@pytest.mark.parametrize("library, flag", [
    ("libjvm.so", "DumpPerfMapAtExit"), ("libnode.so.108", "--perf-basic-prof"),
    ("libnodelay.so", "perf-PID.map")])
def test_generated_code_gets_the_flag_of_its_runtime(tools, library, flag):
    recording = Recording()
    recording.exec("app")
    recording.map(0x1000, 0x1000, f"/nowhere/{library}")
    recording.map(0x200000, 0x1000, "//anon")
    recording.sample(ip=0x1000, times=1)
    recording.sample(ip=0x200000, times=99)

    [found] = unnamed(tools, save(tools, recording))
    assert found["share"] == 0.99 and flag in found["remedy"]
