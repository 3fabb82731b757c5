# SPDX-License-Identifier: BSD-2-Clause
"""The package's man pages, as man shows them."""

import re
import subprocess

import pytest

from harness.paths import CHECKOUT
from .help_text import read_helps

pytestmark = pytest.mark.unprivileged


def squeeze(text):
    return " ".join(text.split())


@pytest.fixture
def man(tools, unpacked):
    def show(section, name, width=1000):
        result = tools.check("man", "--warnings=w", "-M", unpacked / "usr/share/man", section, name,
                             env={"MANWIDTH": str(width), "LC_ALL": "C.UTF-8"})
        assert result.stderr == ""
        return result.stdout
    return show


def check_options(page, text):
    for name, line in page.options.items():
        assert name == "--help" or squeeze(line) in squeeze(text), page.command


@pytest.mark.parametrize("section, name", [(1, "brprof"), (8, "brprofd"), (5, "brprofd.conf")])
def test_page_has_no_warning_and_nothing_left_to_fill(man, unpacked, section, name):
    text = man(section, name, width=80)
    version = subprocess.check_output([unpacked / "usr/bin/brprof", "--version"], text=True)
    assert version.strip().partition("+")[0] in text
    assert not re.search(r"@[A-Z]+@|/usr/local", text)
    for path in re.findall(r"(?:/usr/share|/etc)/[\w./]*\w", text):
        assert (unpacked / path.lstrip("/")).exists()


def test_every_command_has_its_options_and_examples(man, unpacked):
    sections = dict(re.findall(r"^   (brprof .*)\n((?:(?: {7}.*)?\n)*)", man(1, "brprof"), re.M))
    pages = [page for page in read_helps(unpacked / "usr/bin/brprof") if not page.commands]
    assert {"brprof record", "brprof fleet init"} <= set(sections)
    assert list(sections) == [page.command for page in pages]
    for page in pages:
        check_options(page, sections[page.command])
        for example in page.text.partition("\nExamples:\n")[2].splitlines():
            assert example.strip() in sections[page.command]


def test_daemon_has_its_options(man, unpacked):
    [page] = read_helps(unpacked / "usr/sbin/brprofd")
    assert "--frequency" in page.options
    check_options(page, man(8, "brprofd"))


def test_every_key_is_in_its_section_with_its_default(man):
    shipped = (CHECKOUT / "config" / "brprofd.conf").read_text()
    expected = {(section, key, default)
                for section, body in re.findall(r"^\[(\w+)\]\n((?:(?!\[).*\n)*)", shipped, re.M)
                for key, default in re.findall(r"^#(\w+) = ?(.*)", body, re.M)}
    text = man(5, "brprofd.conf")
    shown = {(section, key, default)
             for section, body in re.findall(r"^   \[(\w+)\]\n((?:(?: {7}.*)?\n)*)", text, re.M)
             for key, default in re.findall(r"^ {7}(\w+) = \S+(?: \(default (.*)\))?", body, re.M)}
    assert ("sampling", "frequency", "49") in shown and shown == expected
    assert "breakdown = none|unit|comm (default none) Also split samples" in squeeze(text)


def test_help_takes_no_other_form(tools):
    assert "--help=tabel" in tools.try_brprof("report", "--help=tabel").complaint(2)
