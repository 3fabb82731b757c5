# SPDX-License-Identifier: BSD-2-Clause
"""A process that a test started."""

import contextlib
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from signal import SIG_IGN, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, getsignal, signal

from .users import User
from .waiting import PATIENCE, wait_for

Word = str | bytes | int | Path

# What would make a run depend on how the tests were started.
UNINHERITED = ("SUDO_UID", "SUDO_GID", "NOTIFY_SOCKET", "JOURNAL_STREAM", "BRPROF_DEBUG")

# So would the signals that a background job or nohup ignores. A handler does not outlive an exec.
for _number in SIGINT, SIGQUIT, SIGHUP:
    if getsignal(_number) == SIG_IGN:
        signal(_number, lambda *_: None)


@dataclass(frozen=True)
class Result:
    status: int  # minus the signal's number, if one ended the process
    output: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        """Raises unless it is valid UTF-8."""
        return self.output.decode()

    def complaint(self, status: int = 1) -> str:
        """The one line of a command that must have failed."""
        assert self.status == status, self.stderr
        assert len(self.stderr.splitlines()) == 1, self.stderr
        return self.stderr.strip()


class Process:
    """It leads a process group of its own. Its input is a pipe, and its outputs go to files."""

    def __init__(self, command: Sequence[Word], logs: Path, user: User | None = None,
                 env: Mapping[str, str] | None = None, pass_fds: Sequence[int] = ()) -> None:
        inherited = {name: os.environ[name] for name in os.environ if name not in UNINHERITED}
        self._stdout, self._stderr = logs.with_suffix(".out"), logs.with_suffix(".err")
        with open(self._stdout, "ab") as stdout, open(self._stderr, "ab") as stderr:
            self._popen = subprocess.Popen(
                [word if isinstance(word, bytes) else str(word) for word in command],
                stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, cwd=logs.parent.parent,
                env={**inherited, **(env or {})}, start_new_session=True, pass_fds=pass_fds,
                user=user.uid if user else None, group=user.gid if user else None,
                extra_groups=user.groups if user else None)
        self.pid = self._popen.pid

    @property
    def waited_for(self) -> bool:
        return self._popen.returncode is not None

    @property
    def running(self) -> bool:
        """One that has ended stays unreaped, so its number cannot pass to another."""
        return not self.waited_for and not os.waitid(
            os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    @property
    def stdout(self) -> str:
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._stderr.read_text(errors="replace")

    def tell(self, text: str = "\n") -> None:
        assert self._popen.stdin
        os.write(self._popen.stdin.fileno(), text.encode())

    def signal(self, number: int) -> None:
        self._popen.send_signal(number)

    def wait_for_output(self, text: str, times: int = 1) -> None:
        """Wait until the text has appeared so many times, on either stream."""
        def appeared() -> bool:
            return (self.stdout + self.stderr).count(text) >= times

        wait_for(lambda: appeared() or not self.running, repr(text))
        assert appeared(), f"ended without printing {text!r}:\n{self.stderr}"

    def wait(self, stdin: bytes = b"") -> Result:
        if not self.waited_for:
            self._popen.communicate(stdin, PATIENCE)
        return Result(self._popen.wait(), self._stdout.read_bytes(), self.stderr)

    def stop(self, number: int = SIGTERM) -> Result:
        self.signal(number)
        return self.wait()

    def kill(self) -> None:
        """Kill the whole group, unless its leader has been waited for."""
        if not self.waited_for:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, SIGKILL)
            self._popen.wait()
        if self._popen.stdin:
            self._popen.stdin.close()
