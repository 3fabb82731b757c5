# SPDX-License-Identifier: BSD-2-Clause
"""What parses other people's files has nothing of the daemon's."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from harness.names import DAEMON_OPTIONS, PROGRAMS, profile_with, share, step
from harness.waiting import wait_for
from harness.workloads import compile_c

SECRET = "only-the-daemon-knows-this"


def descendants(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield child
            yield from descendants(child)


def status_of(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/status").read_text()
    return ""


def is_parsing(pid):
    """It is sealed, and sleeps in the preloaded elf_begin."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return "NoNewPrivs:\t1" in status_of(pid) and "nanosleep" in Path(
            f"/proc/{pid}/wchan").read_text()
    return False


def writable_memory(pid):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw.p", Path(f"/proc/{pid}/maps").read_text(),
                                     re.M):
            memory.seek(int(start, 16))
            yield memory.read(int(end, 16) - int(start, 16))


def test_workers_that_parse_have_only_their_file(tools, daemon, alpha):
    inspect = compile_c(PROGRAMS / "inspect.c", tools.directory / "inspect.so", "-shared", "-fPIC")
    job = tools.start(alpha, "wait=ready", "spin=100", "wait=done")
    job.wait_for_output("ready")
    daemon.start("--pid", job.pid, *DAEMON_OPTIONS, env={"LD_PRELOAD": str(inspect), "KEY": SECRET})
    pid = daemon.process.pid
    assert "bpf-map" in Path(f"/proc/{pid}/maps").read_text()
    assert any(SECRET.encode() in piece for piece in writable_memory(pid))

    step(job, "done")
    wait_for(lambda: any(map(is_parsing, descendants(pid))), "a worker that parses")
    for worker in descendants(pid):
        with suppress(FileNotFoundError, ProcessLookupError):
            if "Name:\tbrprof-worker" in status_of(worker):
                assert "bpf-map" not in Path(f"/proc/{worker}/maps").read_text()

    for worker in filter(is_parsing, descendants(pid)):
        assert not any(SECRET.encode() in piece for piece in writable_memory(worker))
        assert "CapPrm:\t0000000000000000" in status_of(worker)
        assert "Seccomp:\t2" in status_of(worker)
        files = [os.readlink(fd) for fd in Path(f"/proc/{worker}/fd").iterdir()]
        assert len([file for file in files if file != "/dev/null"]) == 2, "its file and its pipe"
    daemon.process.kill()


def test_names_are_read_after_the_daemons_file_was_replaced(tools, daemon, alpha):
    installed = tools.directory / "brprofd"
    shutil.copy(tools.brprofd_path, installed)
    job = tools.start(alpha, "wait=ready", "spin=100", "wait=done")
    job.wait_for_output("ready")
    daemon.adopt(tools.start(installed, *daemon.command("--pid", job.pid, *DAEMON_OPTIONS)[1:]))
    installed.unlink()
    shutil.copy("/bin/false", installed)
    step(job, "done")
    assert share("alpha", *profile_with(daemon, "alpha").processes) > 0.9
