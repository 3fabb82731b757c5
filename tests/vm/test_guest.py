"""The guests and the command channel keep the promises that other tests rest on."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness.guests.host import SOURCES, GuestError
from harness.guests.process import GuestTimeout, Result
from harness.paths import CHECKOUT


def test_guest_runs_the_named_kernel_on_two_cpus(guest, kernel):
    assert guest.check(["uname", "-r"]).startswith(f"{kernel}.")
    assert guest.check(["nproc"]) == "2\n"


def test_status_and_both_streams_come_back(guest):
    assert guest.run("echo out; echo error >&2; exit 3") == Result(3, "out\n", "error\n")
    assert guest.run(["printf", "%s|", "a b", "", "'"]).stdout == "a b||'|"
    assert guest.run(["no-such-program"]).status == 127


@pytest.mark.any_kernel("6.1")
def test_long_output_is_whole(guest):
    assert guest.check(["seq", 100000]).split() == [str(n) for n in range(1, 100001)]


def test_host_files_are_visible_and_cannot_be_changed(guest):
    assert guest.check(["pwd"]) == f"{Path.cwd()}\n"
    assert guest.read(__file__) == Path(__file__).read_text()
    with pytest.raises(OSError, match="Read-only"):
        guest.write(CHECKOUT / "written-by-a-guest", "")


@pytest.mark.parametrize("directory", ["/tmp", "/run", "/var/lib"])
def test_scratch_files_stay_in_the_guest(guest, directory):
    path, data = Path(directory) / "written-by-a-guest", os.urandom(100000)
    guest.write(path, data)
    assert guest.read_bytes(path) == data
    assert not path.exists()


def test_shared_directory_works_both_ways(guest):
    (guest.shared / "question").write_text("abc")
    guest.check("tr a-z A-Z <question >answer", cwd=guest.shared)
    assert (guest.shared / "answer").read_text() == "ABC"


def test_background_command_takes_signals(guest):
    process = guest.start("trap 'echo caught' HUP; echo ready; while :; do sleep 0.1; done")
    process.wait_for_output("ready")
    process.signal(signal.SIGHUP)
    process.wait_for_output("caught")
    assert process.stop().status == -signal.SIGTERM


def test_timeout_kills_the_command(guest):
    process = guest.start(["sleep", 1000])
    with pytest.raises(GuestTimeout):
        process.wait(timeout=0.1)
    assert guest.run(["test", "-e", f"/proc/{process.pid}"]).status == 1


def test_failed_check_shows_the_output(guest):
    with pytest.raises(GuestError, match="(?s)status 1.*stderr:.No such file"):
        guest.check("echo No such file >&2; false")


def test_kernel_warning_is_noticed_once(guest):
    guest.write("/dev/kmsg", "<4>WARNING: CPU: 0 PID: 1 made up by a test\n")
    assert len(guest.new_kernel_complaints()) == 1
    assert guest.new_kernel_complaints() == []


def test_run_passes_on_output_and_status_from_any_directory(tmp_path):
    (tmp_path / "note").write_text("from the host\n")
    script = "cat note /sys/bus/event_source/devices/cpu/caps/branches; nproc >&2; exit 7"
    done = subprocess.run(
        [SOURCES / "run", "6.1", "--pmu", "amd-brs", "--cpus", "1", "--", "sh", "-c", script],
        cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (7, "from the host\n16\n", "1\n")
