# SPDX-License-Identifier: BSD-2-Clause
"""gcc's view of programs/classes.cc."""

import re

import pytest
from .builds import SOURCES, record
from .consumers import calls_in, export, gcc_dump
from .test_ratios import share


def profile_of(tools, name, *flags):
    tools.check("g++", "-O2", "-g", *flags, SOURCES / "classes.cc", "-o", name)
    record(tools, tools.directory / name)
    return export(tools, "gcc", tools.directory / name).rename(tools.directory / f"{name}.afdo")


@pytest.fixture(scope="module")
def first_round(module_tools):
    return profile_of(module_tools, "plain")


def function_in(tools, profile, signature):
    dump = gcc_dump(tools, profile, "ipa-afdo", "classes.cc")
    return re.search(rf"{re.escape(signature)}[^\n]*\n{{.*?\n}}\n", dump, re.S)[0]


def promoted(tools, profile):
    dump = gcc_dump(tools, profile, "ipa-profile_estimate", "classes.cc")
    return re.findall(r"direct call .* => .*?(Square|Line|area).*, prob ([\d.]+)", dump)


@pytest.mark.parametrize("signature, ratio", [("overloaded (unsigned", 0.1),
                                              ("overloaded (int", 0.8)])
def test_local_overloads_keep_their_own_counts(module_tools, first_round, signature, ratio):
    assert share(calls_in(function_in(module_tools, first_round, signature)),
                 "first", "second") == ratio


def test_usual_target_is_promoted_and_no_other_in_the_second_round(module_tools, first_round):
    [(_, chance)] = promoted(module_tools, first_round)
    assert float(chance) == pytest.approx(7 / 8, abs=0.05)
    second = profile_of(module_tools, "again", f"-fauto-profile={first_round}")
    assert all(float(chance) < 0.95 for _, chance in promoted(module_tools, second))
