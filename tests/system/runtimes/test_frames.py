# SPDX-License-Identifier: BSD-2-Clause
"""Fibers, Python's trampoline and musl, against the source of scenes.c."""

import shutil

import pytest

from harness.paths import PROGRAMS
from harness.unwind import paths, paths_to

FLAGS = ("-O2", "-fno-optimize-sibling-calls", "-pthread")
OWN = {"main", "spin", "sort", "compare", "format", "in_thread", "signalled", "handle", "(cut)"}


def build(tools, name, *compiler):
    if not shutil.which(compiler[0]):
        pytest.skip(f"{compiler[0]} is not installed")
    tools.check(*compiler, *FLAGS, PROGRAMS / "runtimes" / "scenes.c", "-o", name)
    return tools.directory / name


@pytest.fixture(scope="module")
def with_glibc(module_tools):
    return build(module_tools, "glibc", "cc")


@pytest.fixture(scope="module", params=["-pie", "-static", "-fno-omit-frame-pointer"])
def with_musl(module_tools, request):
    return build(module_tools, f"musl{request.param}", "musl-gcc", request.param)


def play(tools, program, scene):
    return tools.record("--source", "stacks", "--", program, scene).json


def own_part(path):
    return " ".join(name for name in path.split() if name in OWN)


@pytest.mark.parametrize("scene, path", [
    ("context", "spin in_fiber"), ("null_return", "spin in_fiber"),
    ("trampoline", "spin trampoline main _start"),
])
def test_the_stack_is_whole(tools, with_glibc, scene, path):
    assert set(paths_to(play(tools, with_glibc, scene), with_glibc)) == {path}


@pytest.mark.parametrize("scene, path", [
    ("sort", "spin compare sort main"), ("thread", "spin in_thread"),
    ("signalled", "spin handle signalled main"),
])
def test_a_stack_leads_through_musl(tools, with_musl, scene, path):
    assert set(map(own_part, paths_to(play(tools, with_musl, scene), with_musl))) == {path}


def test_a_sample_in_musl_has_its_true_callers_or_is_cut(tools, with_musl):
    found = paths(play(tools, with_musl, "format"), with_musl, lambda leaf: True)
    right = sum(count for path, count in found.items() if own_part(path) == "format main")
    assert right >= 0.9 * found.total() > 0
    assert "main" not in map(own_part, found)
