# SPDX-License-Identifier: BSD-2-Clause
"""Help, wrong usage, missing privileges, and the doctor."""

import re

import pytest

from harness.recording import running_app
from harness.users import ALICE


@pytest.mark.unprivileged
def test_every_command_has_help(tools):
    commands = re.findall(r"^  (\w+) ", tools.brprof("--help").stdout, re.M)
    assert {"record", "import", "report", "export", "status", "doctor"} <= set(commands)
    for command in commands:
        assert f"brprof {command}" in tools.brprof(command, "--help").stdout


@pytest.mark.unprivileged
@pytest.mark.parametrize("arguments", [
    "", "frobnicate", "record", "record -p 2147483647 -- true", "record -F 0 -- true",
    "record --source magic -- true", "import", "import a b", "import --callers x a",
    "export -i a", "export --format xml -i a", "report -i a --socket b", "report -i a --since x",
    "report -i", "report a b", "report -i a b", "annotate a b c", "help frobnicate",
    "doctor --nothing",
])
def test_wrong_usage_has_status_2_and_no_output(tools, arguments):
    result = tools.try_brprof(*arguments.split())
    assert (result.status, result.stdout) == (2, "")
    assert "--help" in result.stderr


@pytest.mark.unprivileged
@pytest.mark.parametrize("command", ["status", "report"])
def test_absent_daemon_gets_one_line(tools, command):
    assert "nobody.socket" in tools.try_brprof(command, "--socket", "nobody.socket").complaint()


def test_missing_privilege_gets_one_line_that_says_what_to_do(tools, daemon):
    path = tools.write("perf.data", running_app())
    tools.directory.chmod(0o1777)
    for command in ([tools.brprof_path, "record", "--", "touch", "ran"],
                    [tools.brprof_path, "import", path], daemon.command("--replay", path)):
        assert "sudo" in tools.run(*command, user=ALICE).complaint()
    assert not (tools.directory / "ran").exists()
    doctor = tools.try_brprof("doctor", user=ALICE)
    assert doctor.status == 1 and "sudo" in doctor.stdout


def test_doctor_foretells_what_record_does(tools):
    report = tools.brprof("doctor").stdout
    picked = re.search(r"^(\w+) +yes.*auto picks it", report, re.M)[1]
    assert tools.record("--", "true").json["source"] == picked
    for source, reason in re.findall(r"^(hardware) +no: (.*)", report, re.M):
        assert reason in tools.try_brprof("record", "--source", source, "--", "true").complaint()
