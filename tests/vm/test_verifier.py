# SPDX-License-Identifier: BSD-2-Clause
"""Every BPF program passes the verifier. `make check` runs this on the oldest kernel."""

import json
import re

import pytest

from harness.paths import BUILD
from .served import BRPROF, START_TIMEOUT
from .test_replay import by_caller, imported, write_recording

# Each run loads only the programs that it needs. Between them, these need all but replay's.
RUNS = [
    ["--source", "lookahead"],
    ["--source", "lookahead", "--event", "page-faults"],  # the device guard keeps no check here
    ["--source", "stacks"],
    ["--source", "hardware"],
    ["--at", "kprobe:__x64_sys_bpf"],
    ["--at", "kprobe:step_inner"],  # fentry needs BTF, which the test PMU's module lacks
    ["--at", "tracepoint:sys_enter"],
]


def programs_never_loaded_live(guest, pmu, build):
    pmu.act_as("intel-lbr")
    loaded = set()
    for options in RUNS:
        listing = guest.check([build / "brprof", "record",
                               "-o", "/tmp/verified.brprof", "-F", 20, *options,
                               "--", "/usr/sbin/bpftool", "--json", "prog"], START_TIMEOUT)
        loaded |= {program.get("name") for program in json.loads(listing)}

    built = set(re.findall(r"struct bpf_program \*(\w+);", (build / "brprof.skel.h").read_text()))
    return built - loaded


@pytest.mark.any_kernel("6.1")
def test_every_program_loads(guest, pmu):
    assert programs_never_loaded_live(guest, pmu, BUILD) == {"replay"}
    expected = write_recording(guest, 2)
    assert by_caller(imported(guest, BRPROF, 2)) == expected
