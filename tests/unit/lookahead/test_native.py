# SPDX-License-Identifier: BSD-2-Clause
"""The native build of the interpreter, plain and under ASan and UBSan. Needs no privilege."""

import re
import subprocess

import pytest

from harness.lookahead import workloads
from harness.lookahead.traces import PROGRAMS, THOROUGH

pytestmark = pytest.mark.unprivileged

LIBRARIES = ["/usr/lib/x86_64-linux-gnu/libc.so.6", "/usr/lib/x86_64-linux-gnu/libstdc++.so.6"]


def run(build, program, *arguments, strings="native"):
    result = subprocess.run([PROGRAMS / build / program, *arguments], text=True,
                            env=workloads.Workload([]).environment(strings),
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    print(*(line for line in result.stdout.splitlines() if not line.startswith("[")), sep="\n")
    assert result.returncode == 0, result.stdout
    skipped = re.findall(r"^\[  SKIPPED \] (\w+)$", result.stdout, re.MULTILINE)
    if skipped:
        pytest.skip(f"this CPU cannot run {skipped[0]}; the rest passed")


def test_quick_decoder_agrees_with_zydis():
    run("sanitized", "test_decoder", LIBRARIES[0])


def test_decoder_agrees_with_zydis_on_large_programs():
    run("plain", "test_decoder", *LIBRARIES, "/usr/bin/python3", workloads.cc1_path())


def test_quick_every_form_agrees_with_the_cpu():
    run("sanitized", "test_semantics", "40")


def test_every_form_agrees_with_the_cpu_on_many_operands():
    run("plain", "test_semantics", "500")


def test_quick_floating_point_agrees_with_the_cpu():
    run("sanitized", "test_float", "2000000" if THOROUGH else "100000")


def test_quick_traces_end_for_the_right_reason():
    run("sanitized", "test_trace")


@pytest.mark.parametrize("strings, family",
                         [("sse2", "sse2"), ("avx2", "avx2"), ("native", "avx512")])
def test_quick_string_functions_are_followed(strings, family):
    run("sanitized", "test_strings", family, strings=strings)


def test_quick_traces_are_weighed_by_their_cost():
    run("sanitized", "test_weights")
