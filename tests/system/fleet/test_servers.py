# SPDX-License-Identifier: BSD-2-Clause
"""Setting a fleet up, being let in, and servers that fail or mislead."""

import base64
import json
import ssl
from dataclasses import replace

import pytest

from harness.fleet.nodes import PASSWORD
from harness.fleet.proxy import Reply, forward
from harness.fleet.rig import (PATIENT, QUICK, small_recording, uploads, wait_for_empty_backlog,
                               wait_until)

LATE_ERROR = b"Code: 241, e.displayText() = DB::Exception: Memory limit exceeded\n"


def complaint_of_export(fleet, url, *options):
    result = fleet.tools.try_brprof("export", "-f", "json", "--fleet", url, *options)
    assert result.stdout == ""
    return result.complaint()


def test_init_can_be_repeated_and_names_what_is_amiss(bare_fleet, tools, nodes):
    first, second = (bare_fleet.url_at(node.url) for node in nodes)
    assert "fleet init" in complaint_of_export(bare_fleet, first)
    assert "no cluster 'trio'" in tools.try_brprof("fleet", "init", "--cluster", "trio",
                                                   first).complaint()
    assert "not ready" in tools.brprof("fleet", "init", "--cluster", "pair", first).stderr
    assert "not ready" not in tools.brprof("fleet", "init", "--cluster", "pair", first,
                                           second).stderr
    assert "tables for a cluster" in tools.try_brprof("fleet", "init", first).complaint()


def test_expiry_deletes_whole_old_days_from_every_table_and_node(cluster, tools, nodes):
    tools.replay(small_recording())
    for start in "2026-01-30 23:58Z", "2026-01-31 00:02Z":
        cluster.simulate("--machines", 4, "--start", start, tools.profile_path)
    urls = [cluster.url_at(node.url) for node in nodes]
    assert cluster.export().totals["samples"] == 8 * 3

    partial = tools.try_brprof("fleet", "expire", "--before", "2026-01-31 12:00Z", urls[0])
    assert partial.status == 1 and "other nodes" in partial.stderr
    assert "before 2026-01-31 UTC" in tools.brprof("fleet", "expire", "--before",
                                                   "2026-01-31 12:00Z", *urls).stderr
    assert cluster.export().totals["samples"] == 4 * 3
    for table in "windows", "processes", "steps", "stacks", "binaries":
        assert cluster.ask(f"SELECT DISTINCT day FROM {table}") == "2026-01-31"


def test_shard_that_is_down_or_has_lost_rows_is_an_error(cluster, tools, nodes):
    tools.replay(small_recording())
    cluster.simulate("--machines", 4, tools.profile_path)
    assert "Limit for result exceeded" in complaint_of_export(
        cluster, cluster.url, "--credentials-file", tools.write("stingy", "stingy:"))
    nodes[1].ask("TRUNCATE TABLE steps_local", cluster.database)
    assert "do not add up" in complaint_of_export(cluster, cluster.url)

    nodes[1].kill()
    assert cluster.ask("SELECT count() < 4 FROM windows") == "1", "the server would hide it"
    assert "connection tries failed" in complaint_of_export(cluster, cluster.url)


def test_answer_that_breaks_off_is_an_error(fleet):
    fleet.upload(small_recording())
    proxy = fleet.proxy()
    for spoil, words in [
        (lambda reply: replace(reply, body=reply.body + LATE_ERROR), "Memory limit exceeded"),
        (lambda reply: replace(reply, body=reply.body[:-1]), "cut short"),
        (lambda reply: replace(reply, missing=30), "cut short"),
        (lambda reply: replace(reply, framed=False), "cut short"),
        (lambda reply: replace(reply, body=b"", framed=False), "cut short"),
        (lambda reply: Reply(body=b"<html>Welcome</html>"), "not ClickHouse's"),
        (lambda reply: None, "no answer"),
    ]:
        def behaviour(request):
            reply = forward(fleet.node, request)
            return spoil(reply) if "FROM stacks" in request.statement else reply

        proxy.behaviour = behaviour
        assert words in complaint_of_export(fleet, fleet.url_at(proxy.url))


@pytest.mark.parametrize("reply, words", [
    (Reply(body=b"<html>Welcome</html>"), "not ClickHouse's"),
    (Reply(body=LATE_ERROR), "Memory limit exceeded"),
    (Reply(body=bytes(1 << 20)), "not ClickHouse's"),
    (Reply(307, headers={"Location": "/elsewhere"}), "redirect is not followed"),
], ids=["a page", "a late error", "a flood", "a redirect"])
def test_only_an_empty_200_confirms_an_upload(bare_fleet, reply, words):
    proxy = bare_fleet.proxy(lambda request: reply)
    daemon = bare_fleet.daemon().replay(small_recording(), "--url", proxy.url, *QUICK)
    wait_until(daemon, failed_uploads=1)
    status = uploads(daemon)
    assert words in status["error"] and status["backlog_windows"] == 1
    assert not any("elsewhere" in request.path for request in proxy.requests)


def make_certificate(tools, name, subject):
    key, certificate = tools.directory / f"{name}.key", tools.directory / f"{name}.pem"
    tools.check("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                "-nodes", "-subj", f"/CN={name}", "-addext", f"subjectAltName={subject}",
                "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate


def test_nothing_is_sent_to_a_server_whose_certificate_does_not_verify(fleet, tools):
    right, right_file = make_certificate(tools, "right", "IP:127.0.0.1")
    misnamed, misnamed_file = make_certificate(tools, "misnamed", "DNS:elsewhere.invalid")
    proxy, impostor = fleet.proxy(tls=right), fleet.proxy(tls=misnamed)
    url = fleet.url_at(proxy.url)
    assert "certificate" in complaint_of_export(fleet, url, "--ca-file", misnamed_file)
    assert "does not match" in complaint_of_export(fleet, impostor.url, "--ca-file", misnamed_file)

    daemon = fleet.daemon().replay(small_recording(), "--url", url, *QUICK)
    wait_until(daemon, failed_uploads=1)
    assert "certificate" in uploads(daemon)["error"]
    assert proxy.requests == impostor.requests == []

    daemon.reload(f"[fleet]\nca_file = {right_file}\n")
    wait_for_empty_backlog(daemon)
    fleet.url = url
    assert fleet.export("--ca-file", right_file).totals["samples"] == 3


def test_credentials_let_the_daemon_in_and_appear_nowhere(fleet, tools):
    def echo(request):
        header = request.headers["Authorization"]
        secret = base64.b64decode(header.split()[1])
        return Reply(500, header.encode() + b" Code: 1. You said " + secret)

    credentials = tools.write("fleet", "uploader:wrong-password\n")
    proxy = fleet.proxy()
    daemon = fleet.daemon().start(
        "--replay", tools.write("perf.data", small_recording()), "--url", fleet.url_at(proxy.url),
        *QUICK, env={"CREDENTIALS_DIRECTORY": str(tools.directory), "BRPROF_DEBUG": "1"})
    wait_until(daemon, failed_uploads=1)
    assert "check the credentials" in uploads(daemon)["error"]
    shown = [json.dumps(daemon.status())]

    proxy.behaviour = echo
    credentials.write_text(f"uploader:{PASSWORD}\n")
    daemon.reload("")
    daemon.process.wait_for_output("You said uploader:")
    shown += [json.dumps(daemon.status()), daemon.metrics().text]

    proxy.behaviour = lambda request: forward(fleet.node, request)
    wait_for_empty_backlog(daemon)
    shown += [daemon.stop().stderr, *(request.path for request in proxy.requests)]
    for secret in "wrong-password", PASSWORD, base64.b64encode(b"uploader:").decode():
        assert secret not in "".join(shown)

    reader = tools.write("reader", f"\r\nreader:{PASSWORD}\r\n".encode("utf-8-sig"))
    assert fleet.export("--credentials-file", reader, "--comm", "app").totals["samples"] == 3


@pytest.mark.parametrize("name, options, user", [
    ("fleet", (), "uploader"), ("fleet", ("--credentials-file", "own"), "default"),
    ("other", (), None),
], ids=["used", "second to a file", "of another name"])
def test_systemd_credential(fleet, tools, name, options, user):
    secrets = {"uploader": f"uploader:{PASSWORD}", "default": "default:"}
    tools.write("own", secrets["default"])
    directory = tools.directory / "credentials"
    directory.mkdir(0o700)
    tools.write(f"credentials/{name}", secrets["uploader"]).chmod(0o400)

    proxy = fleet.proxy()
    fleet.daemon().start("--replay", tools.write("perf.data", small_recording()), *PATIENT,
                         "--url", fleet.url_at(proxy.url), *options,
                         env={"CREDENTIALS_DIRECTORY": str(directory)}).stop()
    header = user and "Basic " + base64.b64encode(secrets[user].encode()).decode()
    assert {request.headers.get("Authorization") for request in proxy.requests} == {header}
    assert fleet.ask("SELECT sum(books[1]) FROM processes FINAL") == "3"


@pytest.mark.unprivileged
@pytest.mark.parametrize("content, words", [
    (b"hunter2\n", "USER:PASSWORD"), (b"", "USER:PASSWORD"), (b"me:\nhunter2", "one line"),
    ("me:hunter2".encode("utf-16"), "UTF-16"), (b"me:hunter2" * 500, "4 KiB"),
], ids=["no colon", "empty", "two lines", "UTF-16", "large"])
def test_mistake_in_the_credentials_is_named_without_quoting_them(bare_fleet, content, words):
    path = bare_fleet.tools.write("credentials", content)
    complaint = complaint_of_export(bare_fleet, bare_fleet.url, "--credentials-file", path)
    assert words in complaint and str(path) in complaint and "hunter2" not in complaint


@pytest.mark.unprivileged
@pytest.mark.parametrize("url", [
    "http://me:hunter2@{}", "http://{}/?password=hunter2", "http://{}?database=a&password=hunter2",
    "http://{}?database=a`hunter2", "ftp://{}/hunter2", "{}/hunter2", "http://{}/#hunter2",
])
def test_url_that_could_hold_a_secret_is_refused_without_quoting_it(bare_fleet, tools, url):
    url = url.format(bare_fleet.node.url.removeprefix("http://"))
    daemon = bare_fleet.daemon()
    daemon.config.write_text(f"[fleet]\nurl = {url}\n")
    for complaint in (tools.try_brprof("report", "--fleet", url).complaint(2),
                      tools.try_brprof("fleet", "list", url).complaint(2),
                      tools.run(*daemon.command("--replay", "unread")).complaint()):
        assert "URL" in complaint and "hunter2" not in complaint


@pytest.mark.unprivileged
@pytest.mark.parametrize("arguments", [
    "fleet", "fleet drop URL", "fleet init", "fleet init URL URL", "fleet init --cluster a'b URL",
    "fleet expire URL", "fleet list URL --label prod", "fleet list URL --label é=b",
    "report -i a --fleet URL",
    "report -i a --host b", "diff a b --fleet URL",
])
def test_wrong_usage_has_status_2(bare_fleet, tools, arguments):
    assert "--help" in tools.try_brprof(
        *arguments.replace("URL", bare_fleet.url).split()).complaint(2)


def test_cluster_with_replicas_is_refused(bare_fleet, tools):
    result = tools.try_brprof("fleet", "init", "--cluster", "mirrored", bare_fleet.url)
    assert "has replicas" in result.complaint()
