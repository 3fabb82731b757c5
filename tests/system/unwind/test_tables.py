# SPDX-License-Identifier: BSD-2-Clause
"""When tables are made, by whom, and when they go."""

import itertools
import os
import random
import re
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from harness.unwind import SCENES, build, build_padded, lost, paths_to
from harness.waiting import wait_for

DEBUG = {"BRPROF_DEBUG": "1"}
UNTIL_KILLED = 600000
BUILDERS = 6


class Shell:
    """A shell that a daemon follows, and that runs subjects until they are stopped."""

    def __init__(self, tools, daemon, *options):
        self.daemon = daemon
        self.process = tools.start("sh")
        daemon.start("--source", "stacks", "-F", 999, "--pid", self.process.pid, *options,
                     env=DEBUG)

    def start(self, program):
        started = self.process.stdout.count("\n")
        self.process.tell(f"{program} twenty {UNTIL_KILLED} & echo $!\n")
        # Not on both streams: the shell reports each subject's end on the other.
        wait_for(lambda: self.process.stdout.count("\n") > started, "the subject's pid")
        return int(self.process.stdout.split()[-1])

    def stop(self, pid):
        self.process.tell(f"kill {pid}; wait {pid}\n")
        wait_for(lambda: not Path(f"/proc/{pid}").exists(), "the subject's end")

    def wait_for_whole_stack(self, pid, program):
        wait_for(lambda: paths_to(self.daemon.profile(pid=pid).json, program)[SCENES["twenty"]],
                 "a whole stack")

    def tables_made_of(self, program):
        return self.daemon.process.stderr.count(
            f"made the unwind table of inode {program.stat().st_ino},")


@pytest.mark.parametrize("first_line", [None, "#!{}", "#!/usr/bin/env subject"])
def test_a_commands_tables_are_ready_before_it_starts(tools, first_line):
    program = build_padded(tools.directory / "subject", 1000, 100)
    command = [program, "twenty", 50]
    if first_line:
        command = [tools.write("script", first_line.format(program) + "\n")]
        command[0].chmod(0o755)

    log = tools.try_brprof("record", "--source", "stacks", "-o", tools.profile_path, "--", *command,
                           env={**DEBUG, "PATH": str(tools.directory)}).stderr
    libc = re.findall(r"/\S+/libc\.so\S+", tools.check("ldd", program).stdout)[0]
    for path in program, libc:
        assert f"inode {os.stat(path).st_ino}," in log.partition("sampling with")[0]


def test_each_of_many_libraries_gets_one_table_whether_it_was_begun_early_or_not(tools):
    libraries = [tools.directory / f"lib{number}.so" for number in range(2 * BUILDERS)]
    tools.check("cc", "-shared", tools.write("unused.c", "void unused(void) {}"), "-o", "unused.so")
    for library in libraries:
        shutil.copy(tools.directory / "unused.so", library)
    program = tools.directory / "many"
    tools.check("cc", tools.write("many.c", "int main(void) {}"), "-Wl,--no-as-needed", *libraries,
                "-o", program)

    log = tools.brprof("record", "--source", "stacks", "--", program, env=DEBUG).stderr
    for path in program, *libraries:
        made = f"made the unwind table of inode {path.stat().st_ino},"
        assert log.count(made) == log.partition("sampling with")[0].count(made) == 1


def test_tables_are_made_for_what_a_child_maps_before_any_of_it_is_sampled(tools, daemon):
    """One sample a second would hardly ever find this program, and never its library."""
    library, program = tools.directory / "unused.so", tools.directory / "waiting"
    tools.check("cc", "-shared", "-nostdlib", tools.write("unused.c", "void unused(void) {}"),
                "-o", library)
    source = tools.write("waiting.c", f"""#include <dlfcn.h>
        #include <unistd.h>
        int main(void) {{ dlopen("{library}", RTLD_NOW); pause(); }}""")
    tools.check("cc", source, "-o", program)

    shell = Shell(tools, daemon, "-F", 1)
    shell.start(program)
    wait_for(lambda: shell.tables_made_of(program) and shell.tables_made_of(library), "the tables")


def test_processes_share_one_table(tools, daemon, subject):
    shell = Shell(tools, daemon)
    for _ in range(3):
        pid = shell.start(subject)
        shell.wait_for_whole_stack(pid, subject)
        shell.stop(pid)
    assert shell.tables_made_of(subject) == 1
    assert set(paths_to(daemon.profile(pid=pid).json, subject)) == {SCENES["twenty"]}


def test_a_file_that_is_written_over_gets_a_new_table(tools, daemon, subject):
    shell, program = Shell(tools, daemon), tools.directory / "program"
    for count, original in enumerate([subject, build(tools.directory / "other", "-O0")], 1):
        shutil.copy(original, program)
        pid = shell.start(program)
        wait_for(lambda: shell.tables_made_of(program) >= count, "its table")
        shell.wait_for_whole_stack(pid, program)
        shell.stop(pid)
    assert shell.tables_made_of(program) == 2


def test_a_full_budget_evicts_only_a_table_that_is_not_in_use(tools, daemon):
    # At six bytes a row, one of these fits beside the C library's table, and two do not.
    first = build_padded(tools.directory / "first", 1500, 100)
    second = Path(shutil.copy(first, tools.directory / "second"))
    shell = Shell(tools, daemon, "--unwind-memory", "1600K")
    evicted = f"evicting the unwind table of inode {first.stat().st_ino}\n"

    first_pid = shell.start(first)
    shell.wait_for_whole_stack(first_pid, first)
    second_pid = shell.start(second)
    daemon.process.wait_for_output("raise --unwind-memory")
    assert evicted not in daemon.process.stderr

    shell.stop(first_pid)
    shell.wait_for_whole_stack(second_pid, second)
    assert evicted in daemon.process.stderr


def children(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return []


def confined_reader(daemon):
    """A worker that makes a table and has no capability, if there is one."""
    for worker in (inner for forked in children(daemon.process.pid) for inner in children(forked)):
        with suppress(FileNotFoundError, ProcessLookupError):
            if ("make_unwind_table" in Path(f"/proc/{worker}/cmdline").read_text() and
                    re.search(r"CapPrm:\s+0+\n", Path(f"/proc/{worker}/status").read_text())):
                return int(worker)


def test_a_slow_table_holds_up_neither_drains_nor_other_tables(tools, daemon, subject):
    slow = build_padded(tools.directory / "slow", 1, 300000)
    shell = Shell(tools, daemon)
    shell.start(slow)
    workers = []

    def same_reader_for_long():
        """On a busy machine the C library's table also takes long, so the others must be done."""
        log = daemon.process.stderr
        begun = set(re.findall(r"making the unwind table of inode (\d+)", log))
        ended = set(re.findall(r"(?:made the|no) unwind table of inode (\d+)", log))
        workers.append(begun - ended <= {str(slow.stat().st_ino)} and confined_reader(daemon))
        return workers[-30:] == [workers[-1]] * 30 and workers[-1]

    worker = wait_for(same_reader_for_long, "the table's worker")
    os.kill(worker, signal.SIGSTOP)
    shell.wait_for_whole_stack(shell.start(subject), subject)
    assert lost(daemon.status(), "stacks_cut_no_table") > 0

    os.kill(worker, signal.SIGKILL)
    daemon.process.wait_for_output("it crashed the reader")


def test_a_stalled_file_system_gets_only_half_of_the_builders_and_not_for_long(tools, daemon,
                                                                               subject):
    """The file system is a stopped FUSE server, mounted where no other process can meet it."""
    for directory in "real", "slow":
        (tools.directory / directory).mkdir()
    inodes = {os.stat(shutil.copy(subject, tools.directory / f"real/{number}")).st_ino
              for number in range(BUILDERS)}
    server = tools.start("unshare", "-m", "bindfs", "-f", "real", "slow")
    wait_for(lambda: "/slow" in Path(f"/proc/{server.pid}/mounts").read_text(), "the mount")
    script = f'for app in "$0"/* "$1"; do "$app" twenty {UNTIL_KILLED} & echo $!; done; wait'
    parent = tools.start("nice", "nsenter", "-m", "-t", server.pid,
                         "sh", "-c", script, tools.directory / "slow", subject)
    parent.wait_for_output("\n", BUILDERS + 1)
    for pid in parent.stdout.split():
        wait_for(lambda: "libc" in Path(f"/proc/{pid}/maps").read_text() and
                 os.readlink(f"/proc/{pid}/exe") != os.readlink(f"/proc/{parent.pid}/exe"),
                 "its start")

    server.signal(signal.SIGSTOP)
    try:
        daemon.start("--source", "stacks", "--pid", parent.pid, env=DEBUG)
        daemon.process.wait_for_output(f"made the unwind table of inode {subject.stat().st_ino},")
        daemon.process.wait_for_output("did not open in time", BUILDERS // 2)
        log = daemon.process.stderr
    finally:
        server.signal(signal.SIGCONT)
        parent.kill()

    changes = [1 if event == "making the" else -1 for event, inode in
               re.findall(r"(making the|made the|no) unwind table of inode (\d+)", log)
               if int(inode) in inodes]
    assert max(itertools.accumulate(changes)) <= BUILDERS // 2


@pytest.mark.parametrize("section", [".eh_frame", ".eh_frame_hdr"])
@pytest.mark.parametrize("damaged_share", [0.02, 0.2, 1])
def test_damaged_frame_information_costs_only_callers(tools, subject, section, damaged_share):
    start, size = (int(number, 16) for number in re.findall(
        rf" \{section} +\w+ +\w+ (\w+) (\w+)", tools.check("readelf", "-SW", subject).stdout)[0])
    image, chance = bytearray(subject.read_bytes()), random.Random(1)
    for at in chance.sample(range(start, start + size), int(size * damaged_share)):
        image[at] = chance.randrange(256)
    program = tools.write("damaged", bytes(image))
    program.chmod(0o755)

    document = tools.record("--source", "stacks", "--", program, "twenty", 50).json
    assert paths_to(document, program)
    assert lost(document, "stacks_cut_no_table") == 0
