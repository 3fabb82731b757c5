# SPDX-License-Identifier: BSD-2-Clause
"""Recordings from real hardware give the counts that two other readers find."""

import hashlib
import re
from collections import Counter

import pytest

from harness.model import Counts
from harness.profile import address
from harness.real_recordings import CATALOGUE
from harness.recording import Entry

REASONS = ("empty", "wrong_path", "privileged", "duplicate")
COLUMNS = ("samples", "entries", "branches", *REASONS, "distinct_edges", "mispredicted", "cycles")
ROWS = [{"file": name, **dict.fromkeys(COLUMNS, 0), **entry["counts"]}
        for name, entry in CATALOGUE.items()]

# perf 6.1 refuses this file's attributes, which are longer than its own.
TOO_NEW_FOR_PERF = "simpleperf-lbr32-attr136.data"


@pytest.fixture(scope="module")
def imported(module_tools, recordings):
    profiles = {}

    def profile_of(row):
        if row["file"] not in profiles:
            profiles[row["file"]] = module_tools.replay(recordings / row["file"])
        return profiles[row["file"]]

    return profile_of


def edges_by_pid(profile):
    edges = Counter()
    for process in profile.processes:
        for edge in process["edges"]:
            edges[process["pid"], address(edge["from"]), address(edge["to"])] += edge["count"]
    return edges


def rules_of(tools, path):
    """Whether the event wants user branches only, and whether its filter is narrower than any."""
    events = tools.run("perf", "evlist", "--force", "-v", "-i", path).stdout.splitlines()
    attributes = next(event for event in events if "BRANCH_STACK" in event)
    stated = re.search(r"branch_sample_type: ([\w|]+)", attributes)
    bits = set(stated[1].split("|")) if stated else {"ANY"}
    user_only = "KERNEL" not in bits and ("USER" in bits or "exclude_kernel: 1" in attributes)
    return {"user_only": user_only, "filtered": "ANY" not in bits}


def edges_by_perf(script, rules):
    by_pid = {}
    for line in script.splitlines():
        entries = [Entry(int(source, 16), int(target, 16))
                   for source, target in re.findall(r"0x(\w+)/0x(\w+)/", line)]
        if entries:
            by_pid.setdefault(int(line.split()[0]), Counts(**rules)).add(entries)
    return Counter({(pid, *ends): count for pid, counts in by_pid.items()
                    for ends, count in counts.edges["count"].items()})


@pytest.mark.unprivileged
@pytest.mark.parametrize("name", CATALOGUE)
def test_recording_is_the_listed_file(recordings, name):
    content, entry = (recordings / name).read_bytes(), CATALOGUE[name]
    assert len(content) == entry["bytes"]
    if not entry.get("names_blanked"):
        assert hashlib.sha256(content).hexdigest() == entry["sha256"]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_recording_gives_its_expected_row(imported, row):
    profile = imported(row)
    found = {
        "file": row["file"],
        "distinct_edges": len(edges_by_pid(profile)),
        **{name: profile.totals[name] for name in ("samples", "entries", "branches")},
        **{reason: profile.totals["dropped"].get(reason, 0) for reason in REASONS},
        **{name: sum(profile.counts("edges", name).values())
           for name in ("mispredicted", "cycles")},
    }
    assert found == row
    assert profile.json["source"] == "replay"
    assert sum(stack["samples"] for stack in profile.all("stacks")) == row["samples"]


@pytest.mark.parametrize("row", [row for row in ROWS if row["entries"]],
                         ids=lambda row: row["file"])
def test_edges_agree_with_perf_script(tools, recordings, imported, row):
    path = recordings / row["file"]
    script = tools.run("perf", "script", "--force", "--no-itrace", "-F", "pid,brstack", "-i", path)
    if row["file"] == TOO_NEW_FOR_PERF and "incompatible file format" in script.stderr:
        pytest.skip(f"this perf cannot read {row['file']}")
    assert script.status == 0, script.stderr
    assert edges_by_pid(imported(row)) == edges_by_perf(script.stdout, rules_of(tools, path))
