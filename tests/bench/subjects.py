# SPDX-License-Identifier: BSD-2-Clause
"""The programs that the benchmarks sample."""

import os
import shlex
import time

from harness.cgroup import Cgroup
from harness.lookahead import workloads
from harness.process import Process
from harness.tools import Tools

# Each keeps one process at the same work until it is killed.
SERVICES = ("gzip", "xz", "sqlite3", "python3")
# These have large unwind tables, and are started again and again.
LARGE_PROGRAMS = ("cc1", "node")


def service_command(tools: Tools, name: str) -> str:
    """A shell command. The inputs are those of the look-ahead tests, given again and again."""
    command = workloads.prepare(name, tools.directory, 0.1 if name == "sqlite3" else 1).command
    if name in LARGE_PROGRAMS:
        return f"while {shlex.join(command)}; do :; done"
    if name == "sqlite3":
        script = command[-1].replace("\n", " ") + "DROP TABLE orders;"
        return f"yes {shlex.quote(script)} | sqlite3"
    if name == "python3":
        loop = "import sys; code = open(sys.argv.pop(1)).read()\nwhile True: exec(code)"
        return shlex.join([*command[:2], "-c", loop, *command[2:]])
    program = "xz -T1 -2" if name == "xz" else name
    return f"{program} -c {' '.join([shlex.quote(command[-1])] * 1000)}"


def start_services(tools: Tools, cgroup: Cgroup, names: list[str]) -> None:
    """One shell starts them all, so the scheduler gives them one share of the machine."""
    commands = {name: service_command(tools, name) for name in set(names)}
    script = "".join(f"{name}_() {{ {command}; }}\n" for name, command in commands.items())
    # They wait for a line each, or the first would leave the shell no time to start the rest.
    script += "exec 3<&0\n" + "".join(f"(read -r _ <&3; {name}_) >/dev/null &\n" for name in names)
    script += "echo started; wait\n"
    shell = cgroup.start("services", "nice", "sh", tools.write("services.sh", script))
    shell.wait_for_output("started")
    shell.tell("\n" * len(names))
    time.sleep(1 + len(names) / 100)


class Felt:
    """programs/felt.c, on a CPU of its own: what starts later is kept off that one."""

    def __init__(self, cgroup: Cgroup, program: os.PathLike[str]) -> None:
        self._cpus = os.sched_getaffinity(0)
        own = max(self._cpus)
        self._process: Process = cgroup.start("felt", "taskset", "-c", own, os.fspath(program))
        os.sched_setaffinity(0, self._cpus - {own} or self._cpus)
        self.measure("system call")

    def measure(self, what: str) -> list[float]:
        """In nanoseconds."""
        lines = self._process.stdout.count("\n")
        self._process.tell(what + "\n")
        self._process.wait_for_output("\n", lines + 1)
        return [float(word) for word in self._process.stdout.splitlines()[-1].split()]

    def close(self) -> None:
        os.sched_setaffinity(0, self._cpus)
