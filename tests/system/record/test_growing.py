# SPDX-License-Identifier: BSD-2-Clause
"""record writes as it goes, so that a kill, a removal or a full disk costs little."""

import json
import os
import re
import shutil
import signal
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from harness.users import ALICE
from harness.waiting import wait_for

RECORD = ("record", "--source", "stacks")
BY_ALICE = {"SUDO_UID": str(ALICE.uid), "SUDO_GID": str(ALICE.gid)}


def samples_so_far(tools, path):
    result = tools.try_brprof("export", "-f", "json", "-i", path)
    return json.loads(result.stdout)["totals"]["samples"] if result.status == 0 else 0


def start_recording(tools, path, *command, enter=(), env=None):
    """The command is to wait for a line, after 100 ms of work."""
    recorder = tools.start(*enter, tools.brprof_path, *RECORD, "-o", path, "--", *command, env=env)
    recorder.wait_for_output("waiting")
    wait_for(lambda: samples_so_far(tools, path) >= 50, "samples in the file")
    return recorder


def figure(pattern, text):
    return int(re.search(pattern.replace("#", "([0-9,]+)"), text)[1].replace(",", ""))


def check_finished(tools, path, log):
    """It holds every sample that was announced, as one window, in a file without a log."""
    profile = tools.export("-i", path)
    assert profile.totals["samples"] == figure("wrote # samples", log)
    assert not list(path.parent.glob(f"{path.name}-*"))
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA journal_mode").fetchall() == [("delete",)]
        assert database.execute("SELECT count(*) FROM windows").fetchall() == [(1,)]
    return profile


def test_a_killed_recording_is_read_without_privilege_and_kept_by_the_next(tools, spin):
    recorder = start_recording(tools, tools.profile_path, spin, "main=100", "wait", env=BY_ALICE)
    recorder.kill()
    assert "count" in tools.brprof("report", "-i", tools.profile_path, user=ALICE).stdout

    before = tools.export().json
    log = tools.brprof(*RECORD, "--", "true").stderr
    check_finished(tools, tools.profile_path, log)
    assert tools.export("-i", "profile.brprof.old").json == before


@pytest.mark.parametrize("removal", ["rm out/deep/*", "rm -r out", "rm out/deep/p-wal"])
def test_a_removed_recording_is_made_again_whole(tools, spin, removal):
    path = tools.directory / "out/deep/p"
    path.parent.mkdir(parents=True)
    os.chown(path.parent, ALICE.uid, ALICE.gid)
    recorder = start_recording(tools, path, spin, "main=100", "wait", "thread=100", env=BY_ALICE)
    tools.run("sh", "-c", removal)
    recorder.wait_for_output("written again")
    assert samples_so_far(tools, path) >= 50

    result = recorder.wait(b"\n")
    assert result.status == 0
    assert check_finished(tools, path, result.stderr).samples_in("in_thread")
    assert os.listdir(path.parent) == ["p"]
    assert {path.stat().st_uid, path.parent.stat().st_uid} == {ALICE.uid}


def test_a_file_that_takes_the_name_stays_and_the_recording_takes_another(tools, spin):
    path = tools.directory / "p"
    recorder = start_recording(tools, path, spin, "main=100", "wait")
    tools.write("notes", "").rename(path)
    result = recorder.wait(b"\n")

    assert result.status == 1 and path.read_bytes() == b""
    check_finished(tools, tools.directory / f"p.{recorder.pid}", result.stderr)
    assert not list(tools.directory.glob("p-*"))


def test_a_recording_that_is_written_over_counts_its_loss_and_goes_on(tools, spin):
    path = tools.directory / "p"
    recorder = start_recording(tools, path, spin, "main=100", "wait", "thread=100")
    wait_for(lambda: path.write_text("mine") and "written over" in recorder.stderr, "the warning")
    result = recorder.wait(b"\n")

    profile = check_finished(tools, tools.directory / f"p.{recorder.pid}", result.stderr)
    assert result.status == 1 and path.read_text() == "mine" and profile.samples_in("in_thread")
    assert profile.totals["lost"]["recorder_lost"] == figure("# samples are lost", result.stderr)


def test_a_directory_that_becomes_a_link_is_not_followed(tools, spin):
    out, elsewhere, spare = (tools.directory / name for name in ("out", "elsewhere", "spare"))
    for directory in out, elsewhere, spare:
        directory.mkdir()
    recorder = start_recording(tools, out / "p", spin, "main=100", "wait",
                               env={"TMPDIR": str(spare)})
    recorder.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
    shutil.rmtree(out)
    out.symlink_to(elsewhere)
    recorder.signal(signal.SIGCONT)
    result = recorder.wait(b"\n")

    (rescued,) = spare.iterdir()
    assert result.status == 1 and str(rescued) in result.stderr and not os.listdir(elsewhere)
    check_finished(tools, rescued, result.stderr)


def test_neither_a_second_recorder_nor_a_reader_disturbs_a_recording(tools, spin):
    path = tools.profile_path
    recorder = start_recording(tools, path, spin, "main=100", "wait", "thread=100")
    assert "recording into it" in tools.try_brprof(*RECORD, "--", "true").complaint()
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM windows")
        result = recorder.wait(b"\n")

    assert result.status == 0
    assert check_finished(tools, path, result.stderr).samples_in("in_thread")


@pytest.mark.slow
def test_recordings_of_one_time_and_an_early_copy_merge_exactly(tools, spin):
    paths = [tools.directory / name for name in ("one", "two")]
    recorders = [start_recording(tools, path, spin, "main=100", "wait", "main=50")
                 for path in paths]
    tools.brprof("merge", "-o", "early", paths[0])
    total = sum(figure("wrote # samples", recorder.wait(b"\n").stderr) for recorder in recorders)

    tools.brprof("merge", "-o", "all", "early", *paths)
    assert samples_so_far(tools, "all") == total


class Disk:
    """A small tmpfs in a mount namespace of its own, at `path`."""

    def __init__(self, tools):
        inside = tools.directory / "disk"
        inside.mkdir()
        holder = tools.start("unshare", "--mount", "sh", "-c",
                             'mount -t tmpfs -o size=4M none disk && echo mounted && exec cat')
        holder.wait_for_output("mounted")
        self.tools, self.path = tools, inside / "p"
        self.enter = ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt"]
        self.filler = Path(f"/proc/{holder.pid}/root{inside}/filler")

    def totals(self):
        result = self.tools.run(*self.enter, self.tools.brprof_path, "export", "-f", "json", "-i",
                                self.path)
        return json.loads(result.stdout)["totals"] if result.status == 0 else {"samples": 0}

    def fill(self):
        with suppress(OSError), open(self.filler, "ab", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 16))

    def record_until_full(self, *command):
        recorder = self.tools.start(*self.enter, self.tools.brprof_path, *RECORD, "-F", 4999,
                                    "-o", self.path, "--", *command)
        wait_for(lambda: self.totals()["samples"] >= 50, "samples in the file")
        wait_for(lambda: self.fill() or "wait in memory" in recorder.stderr, "a failed write")
        self.fill()
        return recorder


@pytest.mark.slow
def test_a_disk_that_is_full_for_a_while_costs_nothing(tools, spin):
    disk = Disk(tools)
    recorder = disk.record_until_full(spin, "main=100", "wait", "main=200", "wait")
    before = disk.totals()["samples"]
    recorder.tell()
    recorder.wait_for_output("waiting", 2)
    disk.filler.unlink()
    wait_for(lambda: disk.totals()["samples"] >= before + 100, "the samples that waited")

    result = recorder.wait(b"\n")
    assert result.status == 0
    assert disk.totals()["samples"] == figure("wrote # samples", result.stderr)


@pytest.mark.slow
def test_a_disk_that_stays_full_keeps_the_start_and_counts_the_rest(tools, spin):
    disk = Disk(tools)
    result = disk.record_until_full(spin, "main=100", "wait", *["child=2"] * 400).wait(b"\n")

    lost = figure("# samples are lost", result.stderr)
    assert result.status == 1 and lost >= 500
    assert disk.totals()["samples"] >= 50 and disk.totals()["lost"]["recorder_lost"] == lost


def test_a_command_is_not_run_if_the_disk_is_full_already(tools):
    disk = Disk(tools)
    disk.fill()
    ran = tools.directory / "ran"
    result = tools.run(*disk.enter, tools.brprof_path, *RECORD, "-o", disk.path, "--", "touch", ran)
    assert "No space" in result.complaint() and not ran.exists()


@pytest.mark.parametrize("output", ["- >p", "/dev/stdout | cat >p"])
def test_what_the_command_prints_stays_out_of_a_profile_on_standard_output(tools, spin, output):
    spare = tools.directory / "spare"
    spare.mkdir()
    name, redirection = output.split(" ", 1)
    log = tools.check("sh", "-c", f'"$@" {redirection}', "sh", tools.brprof_path, *RECORD,
                      "-o", name, "--", "sh", "-c", f"echo printed; {spin} main=600",
                      env={"TMPDIR": str(spare)}).stderr

    assert check_finished(tools, tools.directory / "p", log).samples_in("count")
    assert "printed" in log and not os.listdir(spare)


@pytest.mark.parametrize("redirection", [">p 2>&1", ">>notes"])
def test_a_stream_that_carries_other_text_is_refused(tools, redirection):
    tools.write("notes", "mine")
    assert tools.run("sh", "-c", f'"$@" {redirection}', "sh", tools.brprof_path, *RECORD, "-o", "-",
                     "--", "touch", "ran").status == 1
    assert not (tools.directory / "ran").exists()
