# SPDX-License-Identifier: BSD-2-Clause
"""Damage to a profile is never silent, and costs only the rows that it touched."""

import json
import os
import random
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness.recording import Entry, Recording

PAGE = 4096
PROCESSES = 60


@pytest.fixture(scope="module")
def sound(module_tools, spin):
    """Two windows of made-up processes, of which number N has N samples, and a real one."""
    for host in "one", "two":
        recording = Recording()
        recording.host = host.encode()
        for pid in range(1, PROCESSES + 1):
            recording.exec(f"job{pid}", pid)
            recording.map(0x10000, 0x10000, f"/{host}/job{pid}", pid=pid)
            recording.sample([Entry(0x10100 + pid, 0x10000)], ip=0x10000, times=pid, pid=pid)
        module_tools.brprof("import", "-o", host, module_tools.write("perf.data", recording))
    module_tools.brprof("record", "-o", "real", "--source=stacks", "--", spin, "main=50")
    module_tools.brprof("merge", "-o", "sound", "one", "two", "real")
    return module_tools.directory / "sound"


def export(tools, path):
    """Without the harness's logs, which hundreds of runs would fill."""
    result = subprocess.run([tools.brprof_path, "export", "--format=json", "-i", path],
                            capture_output=True, text=True, errors="replace")
    assert result.returncode in (0, 1), result.stderr
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result.stderr
    return json.loads(result.stdout) if result.returncode == 0 else None, result.stderr


def flipped(tools, content, at, bit=0):
    return tools.write("damaged", content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1:])


def samples_by_name(document):
    return {(process.get("host"), process.get("comm")): process["totals"]["samples"]
            for process in document["processes"]}


@pytest.mark.slow
def test_no_flipped_bit_changes_the_export_silently(tools, sound):
    content = sound.read_bytes()
    expected, _ = export(tools, sound)
    used = [at for at in range(len(content)) if content[at]]
    draw = random.Random(int(os.environ.get("BRPROF_SEED", "1")))
    flips = 2000 if os.environ.get("BRPROF_THOROUGH") else 100
    reported = kept = 0

    for at in draw.sample(used, flips):
        found, log = export(tools, flipped(tools, content, at, draw.randrange(8)))
        if found is None:
            assert at in range(60, 64), (at, log)  # the format's version
            continue
        assert found == expected or "is damaged" in log, at
        reported += "is damaged" in log
        kept += found["totals"]["samples"]
        lost = re.search(r"and ([\d,]+) samples? (is|are) lost", log)
        if "structure" not in log:
            assert expected["totals"]["samples"] - found["totals"]["samples"] == (
                int(lost[1].replace(",", "")) if lost else 0), (at, log)

    assert reported > flips / 3
    assert kept > 0.95 * flips * expected["totals"]["samples"]


def test_damaged_counts_cost_one_process_and_are_counted(tools, sound):
    content = sound.read_bytes()
    with closing(sqlite3.connect(sound)) as database:
        data, = database.execute("SELECT data FROM counts JOIN processes ON id = process"
                                 " WHERE comm = 'job17' AND host = 'two'").fetchone()
    damaged = flipped(tools, content, content.index(data) + len(data) - 6)
    expected = samples_by_name(export(tools, sound)[0])
    del expected["two", "job17"]

    found, log = export(tools, damaged)
    assert "1 row could not be read, and 17 samples are lost" in log
    assert samples_by_name(found) == expected and found["totals"]["lost"]["damaged_samples"] == 17
    assert "is damaged" in tools.brprof("report", "-i", damaged).stderr

    assert "17 samples" in tools.brprof("merge", "-o", "salvaged", damaged).stderr
    assert export(tools, tools.directory / "salvaged") == (found, "")
    tools.brprof("merge", "-o", "healed", damaged, sound)
    assert samples_by_name(export(tools, tools.directory / "healed")[0]) == samples_by_name(
        export(tools, sound)[0])
    assert "damaged_samples" not in tools.export("-i", "healed").totals.get("lost", {})


@pytest.mark.parametrize("text", [b"job17/two/job17", b"/two/job17", b"in_main"],
                         ids=["process", "binary", "symbol"])
def test_damaged_name_becomes_unknown_and_costs_no_sample(tools, sound, text):
    content = sound.read_bytes()
    damaged = tools.write("damaged", content.replace(text, text[:-1] + b"~"))

    found, log = export(tools, damaged)
    assert "is damaged" in log and "~" not in json.dumps(found)
    assert found["totals"] == export(tools, sound)[0]["totals"]


@pytest.mark.parametrize("damage", ["schema", "header", "cut short", "page of zeros"])
def test_broken_structure_leaves_the_rows_that_can_be_reached(tools, sound, damage):
    content = sound.read_bytes()
    with closing(sqlite3.connect(sound)) as database:
        leaves = [page for page, in database.execute(
            "SELECT pageno FROM dbstat WHERE name = 'counts' AND pagetype = 'leaf' ORDER BY path")]
    middle = leaves[len(leaves) // 2]
    damaged = tools.write("damaged", {
        "schema": content.replace(b"TABLE counts", b"TABLE(counts"),
        "header": bytes(100) + content[100:],
        "cut short": content[:(max(leaves) - 1) * PAGE],
        "page of zeros": content[:(middle - 1) * PAGE] + bytes(PAGE) + content[middle * PAGE:],
    }[damage])
    whole = export(tools, sound)[0]["totals"]["samples"]

    found, log = export(tools, damaged)
    lost = found["totals"].get("lost", {}).get("damaged_samples", 0)
    assert "its structure is broken" in log
    assert len(leaves) > 2 and found["totals"]["samples"] + lost == whole
    assert lost == 0 if damage in ("schema", "header") else 0 < lost < whole / 2


def test_names_that_were_edited_with_sql_are_no_damage(tools, sound):
    edited = tools.write("edited", sound.read_bytes())
    with closing(sqlite3.connect(edited)) as database, database:
        database.execute("UPDATE processes SET comm = 'hidden'")

    found, log = export(tools, edited)
    assert not log and {process["comm"] for process in found["processes"]} == {"hidden"}
    assert found["totals"] == export(tools, sound)[0]["totals"]
