# SPDX-License-Identifier: BSD-2-Clause
"""Two terminals for a command: tmux, which shows a screen, and a bare one, which shows bytes."""

import os
import re
import select
import shlex
from collections.abc import Mapping

from harness.process import Word
from harness.tools import Tools
from harness.waiting import wait_for

COLUMNS, LINES = 110, 24


class Tmux:
    """A server of its own. A shell outlives the command, to show how it ended."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._socket = tools.directory / "tmux"
        self._errors = tools.directory / "tmux.errors"

    def tell(self, *arguments: Word) -> str:
        return self._tools.check("tmux", "-u", "-S", self._socket, "-f", "/dev/null", *arguments,
                                 env={"LC_ALL": "C.UTF-8"}).stdout

    def start(self, *command: Word) -> None:
        words = shlex.join(map(str, command))
        script = f"trap : INT; {words} 2>{self._errors}; echo status $?; cat"
        self.tell("new-session", "-d", "-x", COLUMNS, "-y", LINES, "sh", "-c", script)

    def close(self) -> None:
        if self._socket.exists():
            self.tell("kill-server")

    def press(self, *keys: str) -> None:
        self.tell("send-keys", *keys)

    def resize(self, columns: int, lines: int) -> None:
        self.tell("resize-window", "-x", columns, "-y", lines)

    def screen(self, *options: str) -> str:
        return self.tell("capture-pane", "-p", *options)

    def wait_for(self, *patterns: str) -> str:
        """The first screen that has all of them."""
        screens = [""]

        def found() -> bool:
            screens[0] = self.screen()
            return all(re.search(pattern, screens[0], re.M) for pattern in patterns)

        try:
            wait_for(found, repr(patterns))
        except AssertionError as error:
            raise AssertionError(f"{error} in:\n{screens[0]}{self._errors.read_text()}") from None
        return screens[0]

    def ending(self) -> tuple[int, str]:
        """The command's status and standard error."""
        status = re.findall(r"status (\d+)", self.wait_for(r"status \d+"))[0]
        return int(status), self._errors.read_text()

    def quit(self, key: str = "q") -> None:
        self.press(key)
        assert self.ending() == (0, "")


class Pty:
    """Runs a command with this as its controlling terminal, and as its standard error."""

    def __init__(self, tools: Tools, *command: Word, env: Mapping[str, str] | None = None) -> None:
        self._master, self._slave = os.openpty()
        self._bytes = b""

        # The process leads a session, so the first terminal that it opens becomes its own.
        self.process = tools.start("sh", "-c", 'exec "$@" 2<>"$0"', os.ttyname(self._slave),
                                   *command, env={"TERM": "xterm", **(env or {})})

    def __enter__(self) -> "Pty":
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._master)
        os.close(self._slave)

    @property
    def text(self) -> str:
        while select.select([self._master], [], [], 0)[0]:
            self._bytes += os.read(self._master, 1 << 16)
        return self._bytes.decode()

    def wait_for(self, pattern: str) -> None:
        wait_for(lambda: re.search(pattern, self.text), repr(pattern))

    def type(self, text: str) -> None:
        os.write(self._master, text.encode())
