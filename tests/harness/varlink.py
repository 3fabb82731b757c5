# SPDX-License-Identifier: BSD-2-Clause
"""A varlink client that can also misbehave."""

import json
import socket
from pathlib import Path

from .profile import Json
from .users import User, acting_as
from .waiting import PATIENCE


def request(method: str, more: bool = False, **parameters: object) -> Json:
    """A method without a dot is one of io.brprof."""
    return {"method": method if "." in method else f"io.brprof.{method}",
            "parameters": parameters, **({"more": True} if more else {})}


class Client:
    def __init__(self, path: Path, user: User | None = None, terminator: bytes = b"\0") -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self._terminator = terminator
        self._unread = b""
        with acting_as(user):
            self.socket.connect(str(path))

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.socket.close()

    def send(self, message: Json | bytes) -> None:
        text = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.socket.sendall(text + self._terminator)

    def receive(self) -> Json:
        while self._terminator not in self._unread:
            piece = self.socket.recv(1 << 20)
            assert piece, f"the daemon hung up after {self._unread[:200]!r}"
            self._unread += piece
        text, self._unread = self._unread.split(self._terminator, 1)
        reply: Json = json.loads(text.decode())
        return reply

    def exchange(self, message: Json | bytes) -> Json:
        """The whole reply, which may be an error."""
        self.send(message)
        return self.receive()

    def call(self, method: str, /, **parameters: object) -> Json:
        """The parameters of a reply that must be no error."""
        reply = self.exchange(request(method, False, **parameters))
        assert "error" not in reply, reply
        answer: Json = reply["parameters"]
        return answer

    def stream(self, method: str, /, **parameters: object) -> list[Json]:
        """The parameters of each reply to a call with "more"."""
        replies = [self.exchange(request(method, True, **parameters))]
        while replies[-1].get("continues"):
            replies.append(self.receive())
        assert "error" not in replies[-1], replies[-1]
        return [reply["parameters"] for reply in replies]
