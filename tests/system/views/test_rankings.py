# SPDX-License-Identifier: BSD-2-Clause
"""On real recordings the rankings are perf's, but for the entries dropped by rule."""

import json
import re
from collections import Counter

import pytest
from pytest import approx

from harness.guests.perf import fetch_perf
from .subjects import offset, view

WITH_BRANCHES = ["skx-lbr32-user", "skl-lbr32-kernel-user", "snb-lbr16-syswide-3.8",
                 "snb-lbr16-callchain-3.4", "zen4-lbrv2-spec", "arm-etm-kernel64",
                 "power10-bhrb-regs"]


def imported(tools, path):
    tools.brprof("import", "-o", tools.profile_path, path)
    return tools.profile_path


def as_perf_shows(place):
    """An offset in a file, but an address in the kernel proper."""
    in_file = "offset" in place and not place["file"].startswith("[kernel")
    return int(place["offset" if in_file else "address"], 16)


def branches_by_perf(tools, path):
    counts, misses = Counter(), Counter()
    keys = "dso_from,dso_to,addr_from,addr_to,mispredict"
    report = tools.check("perf", "report", "-b", "--force", "--stdio", "--no-children",
                         "-g", "none", "--symfs", tools.directory, "-t", "|", "--sort", keys,
                         "-F", f"sample,{keys}", "-i", path).stdout
    for count, source, target, missed in re.findall(
            r"^ *(\d+) *\|.*\] (\w+) *\|\[.\] (\w+) *\|(\S+)", report, re.M):
        counts[int(source, 16), int(target, 16)] += int(count)
        misses[int(source, 16), int(target, 16)] += int(count) * (missed == "Y")
    return counts, +misses


@pytest.mark.parametrize("name", WITH_BRANCHES)
def test_branches_and_mispredictions_rank_as_in_perf_report(tools, recordings, name):
    path = recordings / f"{name}.data"
    report = json.loads(tools.brprof("report", "-i", imported(tools, path), "--json", "-v",
                                     "branches", "-n", 10**6).stdout)
    rows = report["views"]["branches"]["rows"]
    dropped = sum(report["totals"]["dropped"].values())

    counts, misses = Counter(), Counter()
    for row in rows:
        ends = as_perf_shows(row["from"]), as_perf_shows(row["to"])
        counts[ends] += row["count"]
        misses[ends] += row.get("mispredicted", 0)
    perf_counts, perf_misses = branches_by_perf(tools, path)

    assert [row["count"] for row in rows] == sorted((row["count"] for row in rows), reverse=True)
    assert not counts - perf_counts and (perf_counts - counts).total() == dropped
    assert not misses - perf_misses and (perf_misses - misses).total() <= dropped


def stand_in(tools, recording, name):
    """perf shows blocks only within functions, so it gets a file that is all one function."""
    listing = tools.check("perf", "buildid-list", "--force", "-i", recording).stdout
    build_id, path = re.search(rf"^(\w+) /(.*{name})$", listing, re.M).groups()
    library = tools.directory / "root" / path
    library.parent.mkdir(parents=True)
    tools.check("cc", "-nostdlib", "-shared", f"-Wl,-z,noseparate-code,--build-id=0x{build_id}",
                "-x", "assembler", "-", "-o", library,
                stdin=b".globl all\n.type all, @function\nall: .skip 0x25000\n.size all, .-all\n")
    return int(re.search(r"^(\w+) T all", tools.check("nm", library).stdout, re.M)[1], 16)


def cycles_of_duplicates(tools, path):
    """By their source, those of the entries that are dropped as Skylake's duplicates."""
    script = tools.check("perf", "script", "--force", "-F", "brstack", "-i", path).stdout
    cycles = Counter()
    for source, target, count in re.findall(r"^ *(\w+)/(\w+)/./././(\d+)\S* +\1/\2/", script, re.M):
        cycles[source] += int(count) * (int(target, 16) > int(source, 16))
    return cycles


@pytest.mark.parametrize("name, binary, top", [("skx-lbr32-user", "1.bin.gen", 9),
                                               ("skl-lbr32-kernel-user", "ld-2.23.so", 6)])
def test_blocks_rank_as_in_perf_total_cycles(tools, recordings, name, binary, top):
    """perf sums all blocks that end at one branch, and also counts each record's oldest entry."""
    path = recordings / f"{name}.data"
    start = stand_in(tools, path, binary)

    # Debian 12's own perf crashes on --total-cycles.
    report = tools.check(*fetch_perf(), "report", "--total-cycles", "--force", "--stdio",
                         "--symfs", tools.directory / "root", "-i", path).stdout
    by_perf = {start + int(end): float(cycles) * (1000 if thousands else 1) for
               cycles, thousands, end in re.findall(r"% +([\d.]+)(K?) .*-> all\+(\d+)\]", report)}

    profile = imported(tools, path)
    by_blocks, by_branches = Counter(), Counter()
    for row in view(tools, profile, "blocks", "--binary", binary):
        by_blocks[offset(row["end"])] += row["cycles"]
    duplicated = cycles_of_duplicates(tools, path)
    for row in view(tools, profile, "branches"):
        if row["from"].get("file", "").endswith(binary):
            by_branches[offset(row["from"])] += (row["count"] * row["mean_cycles"]
                                                 + duplicated.pop(row["from"]["address"], 0))

    assert [end for end, _ in by_blocks.most_common(top)] == list(by_perf)[:top]
    assert {end: by_branches[end] for end in by_perf} == approx(by_perf, rel=0.005)
