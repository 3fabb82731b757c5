# SPDX-License-Identifier: BSD-2-Clause
"""Real ClickHouse servers on loopback, each with files of its own."""

import http.client
import shutil
import socket
from pathlib import Path
from urllib.parse import urlencode

from harness.process import Process
from harness.tools import Tools
from harness.waiting import wait_for

SERVER = Path("/usr/sbin/clickhouse-server")
CLUSTER = "pair"
PASSWORD = "s3cret: p@ss"

# Each insert makes dozens of small files, which a disk would take most of the time for.
IN_MEMORY = "/dev/shm" if shutil.disk_usage("/dev/shm").free > 1 << 30 else None

CONFIG = """<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>127.0.0.1</listen_host><listen_reuse_port>1</listen_reuse_port>
<http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>
<path>{directory}/data/</path><users_config>users.xml</users_config>
<mark_cache_size>268435456</mark_cache_size><timezone>Pacific/Auckland</timezone>
<keep_alive_timeout>3</keep_alive_timeout>
<remote_servers><{cluster}>{shards}</{cluster}>
<mirrored><shard>{replicas}</shard></mirrored></remote_servers>
</yandex>"""
REPLICA = "<replica><host>127.0.0.1</host><port>{}</port></replica>"

# Where a profile can make an answer partial without an error, this one does.
USERS = f"""<yandex>
<profiles>
<default><skip_unavailable_shards>1</skip_unavailable_shards>
<connect_timeout_with_failover_ms>10000</connect_timeout_with_failover_ms></default>
<reader><readonly>2</readonly></reader>
<stingy><max_result_rows>1</max_result_rows><result_overflow_mode>break</result_overflow_mode>
</stingy>
</profiles>
<users>
<default><password/>{{access}}<profile>default</profile></default>
<uploader><password>{PASSWORD}</password>{{access}}<profile>default</profile></uploader>
<reader><password>{PASSWORD}</password>{{access}}<profile>reader</profile></reader>
<stingy><password/>{{access}}<profile>stingy</profile></stingy>
</users>
<quotas><default/></quotas>
</yandex>""".format(access="<networks><ip>127.0.0.1</ip></networks><quota>default</quota>")


class Port:
    """It stays reserved while its server is down, and then refuses connections."""

    def __init__(self) -> None:
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._socket.bind(("127.0.0.1", 0))
        self.number: int = self._socket.getsockname()[1]

    def __del__(self) -> None:
        self._socket.close()


class Node:
    def __init__(self, tools: Tools, name: str) -> None:
        self._tools = tools
        self.process: Process | None = None
        self.directory = tools.directory / name
        self.http, self.tcp = Port(), Port()
        self.url = f"http://127.0.0.1:{self.http.number}"

    def configure(self, cluster: list["Node"]) -> None:
        replicas = [REPLICA.format(node.tcp.number) for node in cluster]
        self.directory.mkdir()
        (self.directory / "users.xml").write_text(USERS)
        (self.directory / "config.xml").write_text(CONFIG.format(
            http=self.http.number, tcp=self.tcp.number, directory=self.directory, cluster=CLUSTER,
            shards="".join(f"<shard>{replica}</shard>" for replica in replicas),
            replicas="".join(replicas)))

    def start(self) -> None:
        process = self._tools.start(SERVER, f"--config-file={self.directory}/config.xml")
        self.process = process
        wait_for(lambda: self._answers() or not process.running, "ClickHouse")
        assert process.running, process.stderr

    def _answers(self) -> bool:
        try:
            return self.ask("SELECT 1") == "1"
        except OSError:
            return False

    def kill(self) -> None:
        assert self.process
        self.process.kill()

    def ask(self, statement: str, database: str = "default") -> str:
        connection = http.client.HTTPConnection("127.0.0.1", self.http.number, timeout=600)
        try:
            connection.request("POST", "/?" + urlencode({"database": database}),
                               statement.encode())
            response = connection.getresponse()
            text = response.read().decode(errors="replace").strip()
        finally:
            connection.close()
        assert response.status == 200, text
        return text


def start_nodes(tools: Tools, count: int) -> list[Node]:
    """They know each other as the shards of CLUSTER."""
    nodes = [Node(tools, f"node{number}") for number in range(count)]
    for node in nodes:
        node.configure(nodes)
        node.start()
    return nodes
