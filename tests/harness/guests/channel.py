"""The host's end of the command channel. boot/agent.c describes the messages."""

import enum
import itertools
import socket
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from .host import GuestError

HEADER = struct.Struct("<IIiI")

Listener = Callable[[int, bytes], None]


class Kind(enum.IntEnum):
    START = 0
    SIGNAL = 1
    READ = 2
    WRITE = 3
    STARTED = 4
    DATA = 5
    DONE = 6


@dataclass
class Request:
    """What the agent has answered so far."""

    listener: Listener | None = None
    pid: int | None = None
    streams: tuple[bytearray, bytearray] = field(default_factory=lambda: (bytearray(), bytearray()))
    outcome: int | None = None

    def finished(self) -> bool:
        return self.outcome is not None


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.boot = Request()
        self.connected = True
        self._connection = connection
        self._ids = itertools.count(1)
        self._pending = {0: self.boot}
        self._changed = threading.Condition()
        self._sending = threading.Lock()
        self._reader = threading.Thread(target=self._read_replies, daemon=True)
        self._reader.start()

    def send(self, kind: Kind, payload: bytes, value: int = 0,
             listener: Listener | None = None) -> Request:
        """A listener gets the stream's number and each piece of data, which is then not kept."""
        request = Request(listener)
        with self._sending:
            identifier = next(self._ids)
            self._pending[identifier] = request
            header = HEADER.pack(kind, identifier, value, len(payload))
            try:
                self._connection.sendall(header + payload)
            except OSError as error:
                raise GuestError("the guest has stopped") from error
        return request

    def wait(self, condition: Callable[[], bool], timeout: float | None) -> bool:
        """Return whether replies made the condition true in time."""
        with self._changed:
            self._changed.wait_for(lambda: condition() or not self.connected, timeout)
            if condition():
                return True
            if not self.connected:
                raise GuestError("the guest has stopped")
            return False

    def close(self) -> None:
        """Call once the other end is gone."""
        self._reader.join()
        self._connection.close()

    def _receive(self, size: int) -> bytes:
        data = self._connection.recv(size, socket.MSG_WAITALL) if size else b""
        if len(data) < size:
            raise EOFError
        return data

    def _read_replies(self) -> None:
        try:
            while True:
                kind, identifier, value, size = HEADER.unpack(self._receive(HEADER.size))
                self._apply(Kind(kind), identifier, value, self._receive(size))
        except (EOFError, OSError):
            pass  # whoever waits reports it
        finally:
            with self._changed:
                self.connected = False
                self._changed.notify_all()

    def _apply(self, kind: Kind, identifier: int, value: int, data: bytes) -> None:
        with self._changed:
            request = self._pending[identifier]
            if kind == Kind.STARTED:
                request.pid = value
            elif kind == Kind.DONE:
                request.outcome = value
                del self._pending[identifier]
            elif request.listener:
                request.listener(value, data)
            else:
                request.streams[value].extend(data)
            self._changed.notify_all()
