# SPDX-License-Identifier: BSD-2-Clause
"""An HTTP server on loopback that passes requests on to a node, unless a test steps in."""

import http.client
import re
import ssl
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from .nodes import Node


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def statement(self) -> str:
        return parse_qs(urlsplit(self.path).query).get("query", [""])[0]

    @property
    def table(self) -> str | None:
        """The one that it inserts into."""
        match = re.match(r"INSERT INTO (\w+)", self.statement)
        return match[1] if match else None


@dataclass(frozen=True)
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    framed: bool = True  # it states its length
    missing: int = 0  # bytes of that length that never come


# With no reply, the connection is closed without a word.
Behaviour = Callable[[Request], Reply | None]


def forward(node: Node, request: Request) -> Reply:
    connection = http.client.HTTPConnection("127.0.0.1", node.http.number)
    try:
        connection.request("POST", request.path, request.body, request.headers)
        response = connection.getresponse()
        return Reply(response.status, response.read())
    except (OSError, http.client.HTTPException):
        return Reply(502)
    finally:
        connection.close()


class Proxy(ThreadingHTTPServer):
    """`behaviour` may be changed at any time."""

    def __init__(self, behaviour: Behaviour, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.behaviour = behaviour
        self.requests: list[Request] = []
        self.closing = threading.Event()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients get killed, and hang up on floods."""
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)

    def hang(self, request: Request) -> None:
        self.closing.wait()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def do_POST(self) -> None:
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        request = Request(self.path, headers, self.rfile.read(int(headers["Content-Length"])))
        self.server.requests.append(request)
        reply = self.server.behaviour(request)
        # On a connection that it has used before, libcurl would hide a lost reply by asking again.
        self.close_connection = True
        if not reply:
            return

        self.send_response(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        if reply.framed:
            self.send_header("Content-Length", str(len(reply.body) + reply.missing))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
