# SPDX-License-Identifier: BSD-2-Clause
"""The package's completion, typed at in bash and in zsh."""

from contextlib import closing

import pytest

from .help_text import read_helps
from .shells import Shell

pytestmark = pytest.mark.unprivileged


@pytest.fixture(scope="module", params=["bash", "zsh"])
def shell(request, module_tools, unpacked):
    (module_tools.directory / "shelf").mkdir(exist_ok=True)
    module_tools.write("shot one.brprof", "")
    with closing(Shell(module_tools, request.param, unpacked)) as shell:
        yield shell


def test_every_command_and_option_in_the_help_is_offered(shell, unpacked):
    pages = [*read_helps(unpacked / "usr/bin/brprof"), *read_helps(unpacked / "usr/sbin/brprofd")]
    assert {"brprof", "brprof record", "brprofd"} <= {page.command for page in pages}
    for page in pages:
        if page.commands:
            assert shell.offers(f"{page.command} ") == set(page.commands)
        else:
            assert shell.offers(f"{page.command} --") == set(page.options) != set()


@pytest.mark.parametrize("line, offers", [
    ("brprof --", "--help --version"),
    ("brprof fleet ", "init list expire"),
    ("brprof fleet init --cl", "--cluster"),
    ("brprof export --format ", "json pprof folded html bolt llvm gcc go"),
    ("brprof export -i x -f g", "gcc go"),
    ("brprof record --source s", "stacks snapshot"),
    ("brprofd --breakdown ", "none unit comm"),
    ("brprofd --exclude-isolated ", "yes no"),
    ("brprof report --symbols sh", "shelf"),
    ("brprof report --limit sh", ""),
    ("brprof annotate sh", ""),
    ("brprof frobnicate --", ""),
])
def test_a_value_is_offered_what_fits_it(shell, line, offers):
    assert shell.offers(line) == set(offers.split())


@pytest.mark.parametrize("keys, line", [
    ("brprof ann\t", "brprof annotate"),
    ("brprof report --view=mis\t", "brprof report --view=mispredictions"),
    ("brprof report --json --view lo\t", "brprof report --json --view loops"),
    ("brprof report -i sho\t", r"brprof report -i shot\ one.brprof"),
    ("brprof diff --json a sho\t", r"brprof diff --json a shot\ one.brprof"),
    ("brprof record -F 99 -- sha512s\t", "brprof record -F 99 -- sha512sum"),
    ("brprof record -o out sha512s\t", "brprof record -o out sha512sum"),
    ("brprof record --source=stacks --at kprobe:f -- brprof do\t",
     "brprof record --source=stacks --at kprobe:f -- brprof doctor"),
])
def test_tab_finishes_the_word(shell, keys, line):
    assert shell.type(keys) == line


def test_pids_are_offered(shell):
    assert str(shell.pid) in shell.offers("brprof record -p ")


def test_completion_runs_no_command_that_was_typed(shell, module_tools):
    shell.type("brprof record touch ran --\t")
    shell.type("brprof record -o $(touch ran) --so\t")
    assert not (module_tools.directory / "ran").exists()
