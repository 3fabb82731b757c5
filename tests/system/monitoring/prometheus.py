# SPDX-License-Identifier: BSD-2-Clause
"""A real Prometheus, with the shipped scrape job and rules."""

import http.client
import json
import socket
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from urllib.parse import urlencode

from harness.paths import CHECKOUT
from harness.profile import Json
from harness.tools import Tools

CONFIG = CHECKOUT / "config"


@contextmanager
def reserved_address() -> Iterator[str]:
    """It refuses connections until a server listens there, and is given to nobody else."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


def shipped(name: str, changes: Mapping[str, str]) -> str:
    text = (CONFIG / name).read_text()
    for old, new in changes.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


class Prometheus:
    """Only the targets and the intervals differ from the shipped files."""

    def __init__(self, tools: Tools, address: str, targets: list[str]) -> None:
        self._address = address
        job = shipped("prometheus.yml", {'["127.0.0.1:10093"]': json.dumps(targets),
                                         "scrape_interval: 15s": "scrape_interval: 1s"})
        tools.write("alerts.yml", shipped("alerts.yml", {"interval: 1m": "interval: 1s"}))
        config = tools.write("prometheus.yml", "global: {evaluation_interval: 1s}\n" + job)
        process = tools.start("prometheus", "--config.file", config, "--storage.tsdb.path", "tsdb",
                              "--web.listen-address", address)
        process.wait_for_output("Server is ready to receive web requests")

    def get(self, route: str, parameters: Mapping[str, str]) -> Json:
        with closing(http.client.HTTPConnection(self._address, timeout=60)) as connection:
            connection.request("GET", f"/api/v1/{route}?{urlencode(parameters)}")
            answer: Json = json.load(connection.getresponse())
        assert answer["status"] == "success", (parameters, answer)
        return answer

    def query(self, expression: str, label: str = "") -> dict[str, float]:
        """The values, by a label or else by all of them."""
        return {series["metric"].get(label, str(series["metric"])): float(series["value"][1])
                for series in self.get("query", {"query": expression})["data"]["result"]}

    def rules(self) -> list[Json]:
        groups = self.get("rules", {})["data"]["groups"]
        return [rule for group in groups for rule in group["rules"]]
