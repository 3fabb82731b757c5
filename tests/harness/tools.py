# SPDX-License-Identifier: BSD-2-Clause
"""Runs brprof, and any other command, in a directory that belongs to one test."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from .perf_file import as_file
from .process import Process, Result, Word
from .profile import Profile
from .recording import Recording
from .users import User

# Workers cannot open a log of their own, but they share their parent's standard error.
SANITIZER_REPORT = re.compile(r"(Address|Leak|Thread|UndefinedBehavior)Sanitizer|: runtime error: ")


@contextmanager
def public_directory() -> Iterator[Path]:
    """Unlike pytest's own, other users can reach it, and its path fits a socket's address."""
    with tempfile.TemporaryDirectory(prefix="brprof-test-") as name:
        os.chmod(name, 0o755)
        yield Path(name).resolve()


class Tools:
    """`directory` is the working directory of every command, and any user may enter it."""

    def __init__(self, programs: Path, directory: Path) -> None:
        self.directory = directory
        self.brprof_path = programs / "brprof"
        self.brprofd_path = programs / "brprofd"
        self.profile_path = directory / "profile.brprof"
        self._logs = directory / "logs"
        self._logs.mkdir()
        self._processes: list[Process] = []

    def close(self) -> None:
        """Kill what still runs, and fail if a sanitizer spoke in any process."""
        for process in self._processes:
            process.kill()
        for process in self._processes:
            assert not SANITIZER_REPORT.search(process.stderr), process.stderr

    def start(self, *command: Word, user: User | None = None,
              env: Mapping[str, str] | None = None, pass_fds: Sequence[int] = ()) -> Process:
        logs = self._logs / str(len(self._processes))
        self._processes.append(Process(command, logs, user, env, pass_fds))
        return self._processes[-1]

    def run(self, *command: Word, stdin: bytes = b"", user: User | None = None,
            env: Mapping[str, str] | None = None) -> Result:
        return self.start(*command, user=user, env=env).wait(stdin)

    def check(self, *command: Word, stdin: bytes = b"", user: User | None = None,
              env: Mapping[str, str] | None = None) -> Result:
        """Run a command that must succeed."""
        result = self.run(*command, stdin=stdin, user=user, env=env)
        assert result.status == 0, result.stderr
        return result

    def try_brprof(self, *arguments: Word, stdin: bytes = b"", user: User | None = None,
                   env: Mapping[str, str] | None = None) -> Result:
        return self.run(self.brprof_path, *arguments, stdin=stdin, user=user, env=env)

    def brprof(self, *arguments: Word, stdin: bytes = b"", user: User | None = None,
               env: Mapping[str, str] | None = None) -> Result:
        """It must succeed."""
        return self.check(self.brprof_path, *arguments, stdin=stdin, user=user, env=env)

    def peak_memory(self, *arguments: Word) -> int:
        """The most bytes that were resident in a run of brprof, which must succeed."""
        result = self.check("/usr/bin/time", "--format=%M", self.brprof_path, *arguments)
        return int(result.stderr.split()[-1]) * 1024

    def write(self, name: str, content: Recording | bytes | str) -> Path:
        if isinstance(content, Recording):
            content = as_file(content)
        path = self.directory / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def export(self, *arguments: Word, user: User | None = None) -> Profile:
        """The JSON export of `profile_path`, unless the arguments name another input."""
        if "-i" not in arguments and "--socket" not in arguments:
            arguments = ("-i", self.profile_path, *arguments)
        result = self.brprof("export", "--format", "json", *arguments, user=user)
        return Profile(json.loads(result.stdout))

    def replay(self, recording: Recording | bytes | Path, *options: Word) -> Profile:
        """Import into `profile_path`."""
        path = recording if isinstance(recording, Path) else self.write("perf.data", recording)
        log = self.brprof("import", "-o", self.profile_path, *options, path).stderr
        return Profile(self.export().json, log)

    def record(self, *arguments: Word) -> Profile:
        """Record into `profile_path`."""
        log = self.brprof("record", "-o", self.profile_path, *arguments).stderr
        return Profile(self.export().json, log)
