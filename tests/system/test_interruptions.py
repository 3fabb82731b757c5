# SPDX-License-Identifier: BSD-2-Clause
"""Signals that people send in passing cost no recording."""

import signal

from harness.perf_file import as_pipe
from harness.recording import running_app
from harness.waiting import wait_for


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
    importer = tools.start(tools.brprof_path, "import", "-o", tools.profile_path, "-",
                           env={"TMPDIR": str(tools.directory)})
    importer.tell(data[:8].decode())

    def copying():
        with open(f"/proc/{importer.pid}/stat") as stat:
            asleep = stat.read().split()[2] == "S"
        return asleep and "(deleted)" in tools.check("ls", "-l", f"/proc/{importer.pid}/fd").stdout

    wait_for(copying, "the copy")
    importer.signal(signal.SIGINT)
    assert importer.wait(data[8:]).status == 0
    assert tools.export().totals["samples"] == 3


def test_a_killed_import_leaves_no_temporary_file(tools):
    def temporary():
        return list(tools.directory.glob("killed.*"))

    importer = tools.start(tools.brprof_path, "import", "-o", "killed", "-")
    wait_for(temporary, "the temporary file")
    wait_for(lambda: open(f"/proc/{importer.pid}/stat").read().split()[2] == "S", "the read")

    assert importer.stop().status == -signal.SIGTERM
    assert temporary() == []
