# SPDX-License-Identifier: BSD-2-Clause
"""Signals that people send in passing cost no recording."""

import signal
import socket

import pytest

from harness.perf_file import as_pipe
from harness.recording import Entry, running_app
from harness.waiting import PATIENCE, wait_for


def is_asleep(process):
    with open(f"/proc/{process.pid}/stat") as stat:
        return stat.read().split()[2] == "S"


def test_a_recording_under_nohup_outlives_a_hangup(tools, spin):
    program = tools.start(spin, "main")
    recorder = tools.start("nohup", tools.brprof_path, "record", "--source", "stacks", "-d", "1",
                           "-p", str(program.pid), "-o", tools.profile_path)
    recorder.wait_for_output("sampling with")
    recorder.signal(signal.SIGHUP)

    assert recorder.wait().status == 0
    assert tools.export().json["windows"][0]["duration"] >= 1


def test_the_first_ctrl_c_of_a_piped_import_is_left_to_the_writer(tools):
    recording = running_app()
    recording.sample(times=3)
    data = as_pipe(recording)
    spare = tools.directory / "spare"
    spare.mkdir()
    importer = tools.start(tools.brprof_path, "import", "-o", tools.profile_path, "-",
                           env={"TMPDIR": str(spare)})
    importer.tell(data[:8].decode())

    def copying():
        descriptors = tools.run("ls", "-l", f"/proc/{importer.pid}/fd").stdout
        return f"{spare}/" in descriptors and is_asleep(importer)

    wait_for(copying, "the copy")
    importer.signal(signal.SIGINT)
    assert importer.wait(data[8:]).status == 0
    assert tools.export().totals["samples"] == 3


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_killed_import_leaves_no_temporary_file(tools, number):
    def has_output():
        return f"{out}/" in tools.run("ls", "-l", f"/proc/{importer.pid}/fd").stdout

    out = tools.directory / "out"
    out.mkdir()
    importer = tools.start(tools.brprof_path, "import", "-o", out / "killed", "-")
    wait_for(has_output, "the output")

    assert importer.stop(number).status == -number
    assert not list(out.iterdir())


def test_a_second_ctrl_c_of_a_capture_leaves_no_temporary_file(tools):
    """The daemon is one that starts the capture, and then never sends its samples."""
    out = tools.directory / "out"
    out.mkdir()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tools.directory / "socket"))
        listener.listen()
        listener.settimeout(PATIENCE)
        command = tools.start(tools.brprof_path, "capture", "--socket", "socket", "-o", out / "p")
        with listener.accept()[0] as capture:
            capture.recv(4096)
            capture.sendall(b'{"continues": true, "parameters": {"capture": 1}}\0')
            command.wait_for_output("capturing")
            wait_for(lambda: is_asleep(command), "the wait for the capture's end")
            command.signal(signal.SIGINT)
            with listener.accept()[0]:
                assert command.stop(signal.SIGINT).status == -signal.SIGINT
    assert not list(out.iterdir())


@pytest.mark.slow
def test_running_out_of_memory_leaves_no_temporary_file(tools):
    if "libasan" in tools.check("ldd", tools.brprof_path).stdout:
        pytest.skip("a sanitizer cannot start under a limit on memory")
    recording = running_app()
    for start in range(0, 100000, 20):
        recording.sample([Entry(0x1000 + start + i, 0x1000) for i in range(20)])
    tools.brprof("import", tools.write("perf.data", recording))
    out = tools.directory / "out"
    out.mkdir()

    result = tools.run("prlimit", f"--data={6 << 20}", tools.brprof_path, "merge", "-o", out / "p",
                       tools.profile_path)
    assert "out of memory" in result.complaint()
    assert not list(out.iterdir())
