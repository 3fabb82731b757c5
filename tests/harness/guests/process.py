"""A command that runs, or has run, in a guest."""

import os
import shlex
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .channel import Channel, Kind, Listener
from .host import GuestError

DEFAULT_TIMEOUT = 120.0

# A string is a shell command; anything else is a list of arguments.
Command = str | Sequence[str | Path | int]


class GuestTimeout(GuestError):
    """Something in a guest took longer than it was given."""


@dataclass(frozen=True)
class Result:
    status: int  # minus the signal's number, if one ended the command
    stdout: str
    stderr: str


class Process:
    """The command leads a process group of its own, and its standard input is empty."""

    def __init__(self, channel: Channel, command: Command, cwd: Path,
                 listener: Listener | None = None) -> None:
        argv = ["sh", "-c", command] if isinstance(command, str) else list(map(str, command))
        payload = b"".join(os.fsencode(word) + b"\0" for word in [str(cwd), *argv])
        self._name = shlex.join(argv)
        self._channel = channel
        self._request = request = channel.send(Kind.START, payload, listener=listener)
        channel.wait(lambda: request.pid is not None or request.finished(), DEFAULT_TIMEOUT)
        if request.pid is None:
            raise GuestError(f"the guest did not start {self._name}")
        self.pid = request.pid

    @property
    def running(self) -> bool:
        return not self._request.finished()

    @property
    def stdout(self) -> str:
        return self._request.streams[0].decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self._request.streams[1].decode(errors="replace")

    def describe(self, what_happened: str) -> str:
        return f"{self._name} {what_happened}\nstdout:\n{self.stdout}\nstderr:\n{self.stderr}"

    def wait(self, timeout: float | None = DEFAULT_TIMEOUT) -> Result:
        """A command that outlasts the timeout is killed."""
        self._channel.wait(self._request.finished, timeout)
        if self._request.outcome is None:
            self.kill()
            raise GuestTimeout(self.describe(f"still ran after {timeout} s"))
        return Result(os.waitstatus_to_exitcode(self._request.outcome), self.stdout, self.stderr)

    def wait_for_output(self, text: str, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Wait until the text appears on either stream."""
        def appeared() -> bool:
            return text in self.stdout or text in self.stderr

        self._channel.wait(lambda: appeared() or not self.running, timeout)
        if not appeared():
            raise GuestError(self.describe(f"did not print {text!r}"))

    def signal(self, number: int) -> None:
        """Signal the first process alone."""
        self._send_signal(self.pid, number)

    def stop(self, timeout: float = DEFAULT_TIMEOUT) -> Result:
        self.signal(signal.SIGTERM)
        return self.wait(timeout)

    def kill(self) -> None:
        """Kill the whole process group, and wait for the first process to go."""
        # One that has only just been forked has no group yet.
        self._send_signal(self.pid, signal.SIGKILL)
        self._send_signal(-self.pid, signal.SIGKILL)
        self._channel.wait(self._request.finished, DEFAULT_TIMEOUT)

    def _send_signal(self, target: int, number: int) -> None:
        if target < 0 or self.running:
            request = self._channel.send(Kind.SIGNAL, str(target).encode(), number)
            self._channel.wait(request.finished, DEFAULT_TIMEOUT)
