# SPDX-License-Identifier: BSD-2-Clause
"""Tables shorten the names of C++ and Rust, and keep what tells them apart."""

import re

import pytest

from harness.workloads import output_of
from .subjects import BASE, SOURCES, annotation, link, offsets_of_labels, running, save, view

SHORT = {
    "S<0>::area", "S<7>::area", "Table<.., vector<long, ..>>::insert",
    "Table<.., vector<char, ..>>::insert", "Box::at(int)", "Box::at(int) const", "Box::operator<",
    "Box::operator()", "Box::operator->", "make<int>", "draw(int, Circle&)", "draw(int, Square&)",
    "pad(string const&)", "pad(string const&, int)", "sum", "<Vec<T,A> as Drop>::drop",
    "caller",
}


@pytest.fixture(scope="module")
def profile(module_tools):
    program = link(SOURCES / "long_names.cc", module_tools.directory / "app", "-O1", "-g0",
                   "-fno-ipa-icf", compiler="c++")
    known = "_Z4drawiRN6shapes6CircleE"
    addresses = {name: int(address, 16) for address, name in
                 re.findall(r"^(\w+) [tTW] (_Z\S+)$", output_of("nm", program), re.M)}
    shift = offsets_of_labels(program, known)[known] - addresses[known]
    recording = running(program)
    for name, address in addresses.items():
        if "unsampled" not in name:
            recording.sample(ip=BASE + address + shift)
    return save(module_tools, recording)


def names(tools, profile, *options):
    report = tools.brprof("report", profile, "-v", "functions", *options).stdout
    return re.findall(r"% +1  (.*?) +app$", report, re.M)


def test_short_names_keep_what_tells_them_apart(tools, profile):
    assert sorted(names(tools, profile)) == sorted(SHORT)


def test_json_has_the_whole_names(tools, profile):
    whole = {row["function"] for row in view(tools, profile, "functions")}
    assert {"S<7>::area() const", "draw(int, shapes::Circle&)"} <= whole


def test_a_short_name_finds_its_function(tools, profile):
    for name in SHORT:
        assert name in names(tools, profile, "--function", name)
    found = {annotation(tools, profile, name)["function"] for name in SHORT}
    assert len(found) == len(SHORT)


def test_a_callee_that_was_never_sampled_is_shortened_too(tools, profile):
    assert re.search(r"call +unsampled\b(?!\()", tools.brprof("annotate", "caller", profile).stdout)
