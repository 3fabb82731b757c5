# SPDX-License-Identifier: BSD-2-Clause
"""What -o may replace, and what becomes of the previous profile."""

import gzip
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness.paths import PROGRAMS
from harness.perf_file import as_file
from harness.recording import running_app
from harness.users import ALICE
from harness.workloads import compile_c

RECORD = ("record", "--source", "stacks")


def recording_of(samples):
    recording = running_app()
    recording.host = f"host{samples}".encode()
    recording.sample(times=samples)
    return recording


def samples_of(tools, path):
    return tools.export("-i", path).totals["samples"]


def names_in(directory):
    return sorted(path.name for path in directory.iterdir() if path.name != "logs")


@pytest.fixture(scope="module")
def profiles(module_tools):
    """By their number of samples."""
    for samples in 1, 2, 4:
        module_tools.brprof("import", "-o", samples, "-", stdin=as_file(recording_of(samples)))
    return {samples: module_tools.directory / str(samples) for samples in (1, 2, 4)}


@pytest.fixture(scope="module")
def other_files(spin):
    database = spin.with_name("other.db")
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("CREATE TABLE IF NOT EXISTS windows (id)")
    return {"app": spin.read_bytes(), "app.c": (PROGRAMS / "spin.c").read_bytes(),
            "perf.data": as_file(recording_of(3)), "other.db": database.read_bytes(),
            "notes.gz": gzip.compress(b"notes\n"), "page.html": b"<!DOCTYPE html>\n<p>Mine</p>\n",
            "package.json": b'{"version": 1, "source": "a"}\n', "numbers": b"1\n2\n",
            "script": b"cd /; exit 1\n\n", "prices": b"apples 3\npears 4\n"}


@pytest.mark.parametrize("command", ["record", "import", "capture", "merge", "export"])
def test_a_file_of_another_kind_is_refused_before_the_work(tools, profiles, other_files, command):
    arguments = {"record": ["--", "touch", "ran"], "import": ["-"], "merge": [profiles[1]],
                 "capture": ["--socket", "absent"], "export": ["-f", "json", "-i", profiles[1]]}
    for name, content in other_files.items():
        path = tools.write(name, content)
        (tools.directory / f"{name}.link").symlink_to(name)
        for output in name, f"{name}.link":
            result = tools.try_brprof(command, "-o", output, *arguments[command])
            assert f"will not replace {output}" in result.complaint()
        assert path.read_bytes() == content
    assert len(names_in(tools.directory)) == 2 * len(other_files)


@pytest.mark.parametrize("output", ["perf.data", "/dev/stdin", "/dev/fd/0"])
def test_import_keeps_the_recording_that_is_its_standard_input(tools, output):
    content = as_file(recording_of(3))
    path = tools.write("perf.data", content)
    tools.run("sh", "-c", '"$0" import -o "$1" - <perf.data', tools.brprof_path, output).complaint()
    assert path.read_bytes() == content


def test_a_history_is_not_replaced_even_by_a_merge_of_itself(tools, daemon, profiles):
    daemon.replay(recording_of(3)).stop()
    history = daemon.state / "history.db"
    for command in ["merge", profiles[1]], ["merge", history], [*RECORD, "--", "true"]:
        assert "history" in tools.try_brprof(command[0], "-o", history, *command[1:]).complaint()
    tools.try_brprof("export", "-f", "json", "-i", profiles[1], "-o", history).complaint()
    assert samples_of(tools, history) == 3


def test_an_export_replaces_an_export_but_no_profile(tools, profiles, spin):
    tools.record(*RECORD[1:], "--", spin, "main=20")
    tools.write("out", "")
    for kind in "json", "pprof", "folded", "html", "json":
        tools.brprof("export", "-f", kind, "-i", tools.profile_path, "-o", "out")
    tools.try_brprof("export", "-f", "json", "-i", profiles[1],
                     "-o", tools.profile_path).complaint()
    assert tools.export().samples_in("count")


def test_an_export_to_dev_stdout_adds_to_a_log(tools, profiles):
    log = tools.write("log", "before\n")
    tools.check("sh", "-c", '"$0" export -f json -i "$1" -o /dev/stdout >>log', tools.brprof_path,
                profiles[1])
    assert log.read_text().startswith('before\n{"version"')


@pytest.mark.slow
def test_failed_runs_in_a_row_keep_the_good_profile(tools, spin):
    tools.brprof(*RECORD, "--", spin, "main=200")
    good = tools.profile_path.read_bytes()
    for command in ["gzip", "--no-such-option"], ["sh", "-c", f"{spin} main=10; exit 1"], ["false"]:
        assert tools.try_brprof(*RECORD, "--", *command).status == 1
        assert (tools.directory / "profile.brprof.old").read_bytes() == good
    assert names_in(tools.directory) == ["profile.brprof", "profile.brprof.old"]


def test_a_command_that_cannot_run_moves_no_profile(tools, profiles):
    shutil.copy(profiles[4], tools.profile_path)
    assert tools.try_brprof(*RECORD, "--", "no-such-command").status == 1
    assert names_in(tools.directory) == ["profile.brprof"]


def test_old_is_the_previous_profile_however_small(tools, profiles):
    shutil.copy(profiles[4], tools.directory / "profile.brprof.old")
    shutil.copy(profiles[1], tools.profile_path)
    assert tools.replay(recording_of(2)).totals["samples"] == 2
    assert samples_of(tools, "profile.brprof.old") == 1


def test_merge_of_a_glob_keeps_the_first_profile_even_when_repeated(tools, profiles):
    for path in profiles.values():
        shutil.copy(path, tools.directory / f"{path.name}.brprof")
    for _ in range(2):
        tools.check("sh", "-c", '"$0" merge -o *.brprof', tools.brprof_path)
        assert samples_of(tools, "1.brprof.old") == 1


def test_an_old_file_of_another_kind_stays(tools, profiles):
    shutil.copy(profiles[4], tools.directory / "out")
    notes = tools.write("out.old", "notes")
    assert "out.old" in tools.try_brprof("merge", "-o", "out", profiles[1]).complaint()
    assert (notes.read_text(), samples_of(tools, "out")) == ("notes", 4)


def test_nothing_is_written_through_a_link(tools, profiles):
    kept = shutil.copy(profiles[4], tools.directory / "out.old")
    for name, target in ("out", "out.old"), ("dangling", "absent"):
        (tools.directory / name).symlink_to(target)
        tools.brprof("merge", "-o", name, profiles[1])
        assert samples_of(tools, name) == 1
    assert samples_of(tools, kept) == 4
    assert names_in(tools.directory) == ["dangling", "out", "out.old"]


def test_root_does_not_follow_a_users_link_to_a_device(tools, profiles):
    link = tools.directory / "out"
    link.symlink_to("/dev/null")
    tools.brprof("merge", "-o", link, profiles[1])
    os.lchown(link, ALICE.uid, ALICE.gid)
    assert "another user's" in tools.try_brprof("merge", "-o", link, profiles[1]).complaint()


def test_a_file_system_without_unnamed_files_is_left_as_clean(tools, profiles, spin):
    launcher = compile_c(PROGRAMS / "no_tmpfile.c", tools.directory / "launcher", "-lseccomp")
    importer = tools.start(launcher, tools.brprof_path, "import", "-o", "killed", "-")
    tools.check(launcher, tools.brprof_path, "merge", "-o", "out", profiles[2])
    tools.check(launcher, tools.brprof_path, *RECORD, "-o", "out", "--", spin, "main=600")
    importer.kill()

    assert samples_of(tools, "out.old") == 2 and tools.export("-i", "out").samples_in("count")
    assert names_in(tools.directory) == ["launcher", "out", "out.old"]
