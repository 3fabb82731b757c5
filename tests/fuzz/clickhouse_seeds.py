# SPDX-License-Identifier: BSD-2-Clause
"""What a real ClickHouse answers to each command of fuzz_fleet.c."""

import shutil
import struct
import tempfile
from contextlib import closing
from pathlib import Path

from harness.fleet.nodes import IN_MEMORY, start_nodes
from harness.fleet.proxy import Reply, Request, forward
from harness.fleet.rig import Fleet
from harness.process import Word
from harness.recording import Context, Entry, Recording, Type
from harness.tools import Tools
from harness.workloads import build_id

SEPARATOR = b"<next>"
HEADERS = b"HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n"

# Only a POWER machine's recording has these.
ADD_REGISTERS = ("INSERT INTO registers SELECT day, machine, time, upload, process, series, 0,"
                 " unhex('0010'), 0, 1, 2, 3, 3, 2 FROM processes")


def run_in(subject: Path, recording: Recording) -> None:
    """A file that exists gives its segments and functions too."""
    base, entry = 0x200000, struct.unpack_from("<Q", subject.read_bytes(), 24)[0]
    recording.map(base, subject.stat().st_size, str(subject), build_id=build_id(subject))
    recording.sample([Entry(base + entry + 8, base + entry, Type.COND, cycles=5),
                      Entry(0x1100, base + entry, Type.CALL)], [Context.USER, base + entry, 0x1105])


def answers_to(fleet: Fleet, *command: Word) -> bytes:
    answers = []

    def listen(request: Request) -> Reply:
        reply = forward(fleet.node, request)
        answers.append(struct.pack("<H", reply.status) + HEADERS + reply.body)
        return reply

    fleet.tools.try_brprof(*command, "--fleet", fleet.url_at(fleet.proxy(listen).url))
    return SEPARATOR.join(answers)


def real_answers(tools: Tools, recording: Recording) -> list[bytes]:
    subject = Path(shutil.copy("/usr/bin/true", tools.directory))
    run_in(subject, recording)
    commands: list[tuple[Word, ...]] = [
        ("export", "-f", "json"), ("export", "-f", "json", "--comm", "app"),
        ("export", "-f", "bolt", "--binary", subject),
        ("fleet", "list"), ("fleet", "expire", "--before", "2100-01-01")]

    with (tempfile.TemporaryDirectory(prefix="brprof-test-", dir=IN_MEMORY) as directory,
          closing(Tools(tools.brprof_path.parent, Path(directory))) as node_tools,
          closing(Fleet(tools, start_nodes(node_tools, 1)[0], "seeds")) as fleet):
        tools.brprof("fleet", "init", fleet.url)
        fleet.upload(recording)
        fleet.ask(ADD_REGISTERS)
        return [bytes([number]) + answers_to(fleet, *command)
                for number, command in enumerate(commands)]
