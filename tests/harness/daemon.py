# SPDX-License-Identifier: BSD-2-Clause
"""brprofd on a socket, a state directory and a loopback port of its own."""

import http.client
import signal
from collections.abc import Mapping
from pathlib import Path

from .metrics import Metrics
from .process import Process, Result, Word
from .profile import Json, Profile
from .recording import Recording
from .tools import Tools
from .users import User
from .varlink import Client
from .waiting import PATIENCE, wait_for

SCOPES = ("--pid", "--cgroup", "--replay")
RELOAD_OUTCOMES = ("reloaded the configuration", "the old settings stay")


class Daemon:
    """It may be started again after it has stopped, and then finds its history.

    Unless it is `budgeted`, a loaded machine cannot make it lower its rate.
    """

    def __init__(self, tools: Tools, name: str = "daemon", budgeted: bool = False) -> None:
        self._unbudgeted = not budgeted
        self._tools = tools
        self._process: Process | None = None
        self.socket = tools.directory / f"{name}.socket"
        self.state = tools.directory / f"{name}.state"
        self.config = tools.write(f"{name}.conf", "")

    @property
    def process(self) -> Process:
        assert self._process, "the daemon was not started"
        return self._process

    def command(self, *options: Word) -> list[Word]:
        assert any(scope in options for scope in SCOPES), "only guests sample the whole machine"
        budget = ("--overhead-budget", "off") if self._unbudgeted else ()
        return [self._tools.brprofd_path, "--config", self.config, "--socket", self.socket,
                "--state-dir", self.state, "--listen", "127.0.0.1:0", *budget, *options]

    def start(self, *options: Word, env: Mapping[str, str] | None = None) -> "Daemon":
        return self.adopt(self._tools.start(*self.command(*options), env=env))

    def adopt(self, process: Process) -> "Daemon":
        """Wait for a daemon that was started from `command` in some other way."""
        self._process = process
        process.wait_for_output("brprofd: ready")
        return self

    def replay(self, recording: Recording | Path, *options: Word) -> "Daemon":
        if isinstance(recording, Recording):
            recording = self._tools.write("replayed.data", recording)
        return self.start("--replay", recording, *options)

    def stop(self) -> Result:
        result = self.process.stop()
        assert result.status == 0, result.stderr
        return result

    def close(self) -> None:
        """Whatever a test did to it, the daemon must still be there, and stop cleanly."""
        if self._process and not self._process.waited_for:
            self.stop()

    def reload(self, config: str) -> str:
        """Return what the daemon logged about it."""
        before = len(self.process.stderr)
        self.config.write_text(config)
        self.process.signal(signal.SIGHUP)
        wait_for(lambda: any(text in self.process.stderr[before:] for text in RELOAD_OUTCOMES),
                 "the reload")
        return self.process.stderr[before:]

    def connect(self, user: User | None = None, terminator: bytes = b"\0") -> Client:
        return Client(self.socket, user, terminator)

    def call(self, method: str, /, user: User | None = None, **parameters: object) -> Json:
        with self.connect(user) as client:
            return client.call(method, **parameters)

    def status(self) -> Json:
        return self.call("Status")

    def profile(self, user: User | None = None, **filters: object) -> Profile:
        return Profile(self.call("GetProfile", user, **filters))

    def download(self, name: str, user: User | None = None, **filters: object) -> Path:
        """Save the answer to Download in a file of this name."""
        with self.connect(user) as client:
            pieces = client.stream("Download", **filters)
        return self._tools.write(name, b"".join(bytes.fromhex(piece["data"]) for piece in pieces))

    def wait_for_samples(self, count: int) -> None:
        wait_for(lambda: int(self.status()["totals"]["samples"]) >= count, f"{count} samples")

    def http(self, path: str, method: str = "GET") -> tuple[int, bytes]:
        connection = http.client.HTTPConnection(self.status()["listen"], timeout=PATIENCE)
        try:
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def metrics(self) -> Metrics:
        status, body = self.http("/metrics")
        assert status == 200
        return Metrics(body.decode())
