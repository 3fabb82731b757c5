# SPDX-License-Identifier: BSD-2-Clause
"""An interactive shell on a terminal, which finds the completion where the package puts it."""

import os
import select
from pathlib import Path

from harness.tools import Tools
from harness.waiting import wait_for

# Ctrl-G inserts every completion. Ctrl-T adds the line to the file $LINES_FILE, and clears it.
INSERT_ALL, TELL = "\x07", "\x14"

BASH = r"""
. /usr/share/bash-completion/bash_completion
tell() { printf '%s\n' "$READLINE_LINE" >>"$LINES_FILE"; READLINE_LINE=; }
bind -x '"\C-t": tell'
bind '"\C-g": insert-completions'
"""

ZSH = r"""
fpath=($XDG_DATA_DIRS/zsh/vendor-completions $fpath)
autoload -Uz compinit && compinit -u -D
tell() { print -r -- $BUFFER >>$LINES_FILE; BUFFER= }
insert-all() { _main_complete; compstate[insert]=all }
zle -N tell
zle -C insert-all complete-word insert-all
bindkey -e
bindkey '^T' tell '^G' insert-all
"""


class Shell:
    def __init__(self, tools: Tools, name: str, root: Path) -> None:
        home = tools.directory / f"{name}-home"
        home.mkdir()
        (home / ".bashrc").write_text(BASH)
        (home / ".zshrc").write_text(ZSH)
        self._lines = home / "lines"
        self._lines.touch()
        self._master, self._slave = os.openpty()
        self._screen = b""
        self.pid = tools.start(
            "sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(self._slave), "env", "-i",
            f"HOME={home}", f"PATH={root}/usr/bin:{root}/usr/sbin:/usr/bin", "TERM=xterm",
            f"XDG_DATA_DIRS={root}/usr/share", f"LINES_FILE={self._lines}", name, "-i").pid

        # Both ask for bracketed paste once their line editor has the terminal.
        wait_for(lambda: b"\x1b[?2004h" in self._read_screen(), "the prompt")

    def close(self) -> None:
        os.close(self._master)
        os.close(self._slave)

    def _read_screen(self) -> bytes:
        while select.select([self._master], [], [], 0)[0]:
            self._screen += os.read(self._master, 1 << 16)
        return self._screen

    def type(self, keys: str) -> str:
        """The line that these keys leave."""
        def told() -> str:
            self._read_screen()
            text = self._lines.read_text()
            return text if text.endswith("\n") else ""

        self._lines.write_text("")
        os.write(self._master, (keys + TELL).encode())
        return wait_for(told, f"the shell to take {keys!r}").rstrip()

    def offers(self, line: str) -> set[str]:
        """What may stand in the place of the line's last word."""
        before, _, begun = line.rpartition(" ")
        words = self.type(line + INSERT_ALL).removeprefix(before).split()
        return {word.rstrip("=/") for word in words if word != begun}
