# SPDX-License-Identifier: BSD-2-Clause
"""make install, uninstall and dist, and the version, in a repository made from the checkout."""

import re
import shutil
import subprocess

import pytest

from harness.builds import commit, copy_sources, lend_objects, run
from harness.paths import CHECKOUT

pytestmark = pytest.mark.unprivileged

RELEASE = re.search(r"^RELEASE := (.*)", (CHECKOUT / "Makefile").read_text(), re.M)[1]
DATE, STAMP = "2020-01-31T15:05:09+01:00", "20200131.140509"

# Without debug information, linking takes a fraction of the time.
MAKE = ("make", "LDFLAGS=-s")
PREFIX = "PREFIX=/opt/tools"


@pytest.fixture(scope="module")
def built_clone(tmp_path_factory):
    tree = tmp_path_factory.mktemp("make") / "clone"
    copy_sources(tree)
    head = commit(tree, DATE)
    lend_objects(tree)
    run(tree, *MAKE, PREFIX)
    return tree, f"{RELEASE}+git{STAMP}.{head}"


@pytest.fixture
def clone(built_clone):
    tree, version = built_clone
    yield tree
    run(tree, "git", "reset", "--hard", version[-7:])


@pytest.fixture
def version(built_clone):
    return built_clone[1]


def version_that_make_would_use(tree):
    return run(tree, "make", "-s", "--eval", "show: ; @echo $(VERSION)", "show").strip()


def compiled(commands):
    return re.findall(r" -c (\S+)", commands)


def files(root):
    return {str(path.relative_to(root)): (path.stat().st_mode & 0o7777, path.read_bytes())
            for path in root.rglob("*") if not path.is_dir()}


def test_clone_has_its_commit_in_the_version_and_stays_clean(clone, version):
    assert run(clone, "build/brprof", "--version") == f"brprof {version}\n"
    assert run(clone, "build/brprofd", "--version") == f"brprofd {version}\n"
    assert run(clone, "git", "status", "--porcelain") == ""


def test_commit_raises_the_version_and_recompiles_one_file(clone, version):
    run(clone, *MAKE, PREFIX, "--question")
    (clone / "README.md").write_text("edited")
    assert version_that_make_would_use(clone) == f"{version}+changed"

    commit(clone, "2020-02-01T00:00:00Z")
    run(clone, "dpkg", "--compare-versions", version_that_make_would_use(clone), "gt", version)
    assert compiled(run(clone, *MAKE, PREFIX, "--dry-run")) == ["lib/base/version.c"]


def test_tarball_keeps_its_version_inside_another_repository(clone, version, tmp_path):
    commit(tmp_path, "2021-01-01T00:00:00Z")
    run(tmp_path, "tar", "-xf", clone / run(clone, "make", "-s", "dist").strip())
    tree = tmp_path / f"brprof-{version}"
    assert not (tree / ".git").exists()
    lend_objects(tree)
    run(tree, *MAKE, "build/brprof")
    assert run(tree, "build/brprof", "--version") == f"brprof {version}\n"

    # A plain copy knows no commit, and does not take that of its surroundings.
    shutil.copy(clone / "packaging" / "revision.sh", tree / "packaging")
    assert version_that_make_would_use(tree) == RELEASE


def test_install_keeps_to_its_prefix_and_uninstall_undoes_it(clone, tmp_path):
    root = tmp_path / "a root"
    prefix = root / "opt/tools"
    (prefix / "share/man/man1").mkdir(parents=True)
    (prefix / "share/man/man1/neighbour.1").write_text("not ours")
    before = files(root)

    run(clone, "sh", "-c", 'umask 077 && exec "$@"', "sh", *MAKE, "install", PREFIX,
        f"DESTDIR={root}")
    assert all(path.startswith("opt/tools/") for path in files(root))
    modes = {path: mode for path, (mode, _) in files(prefix).items() if "neighbour" not in path}
    assert modes.pop("bin/brprof") == modes.pop("sbin/brprofd") == 0o755
    assert modes.pop("sbin/brprofd-upload") == 0o755
    assert set(modes.values()) == {0o644}
    assert set(modes) >= {
        "lib/systemd/system/brprofd.socket", "lib/sysusers.d/brprof.conf",
        "share/man/man1/brprof.1", "share/man/man5/brprofd.conf.5", "share/man/man8/brprofd.8",
        "share/bash-completion/completions/brprof", "share/zsh/site-functions/_brprof",
        "etc/brprof/brprofd.conf", "share/brprof/alerts.yml", "share/doc/brprof/README.md"}
    manual = prefix / "share/doc/brprof"
    for page in [manual / "README.md", *manual.glob("docs/*.md")]:
        for link in re.findall(r"\]\(((?:\.\./)?[A-Z]+\.md)", page.read_text()):
            assert (page.parent / link).exists(), (page, link)
    assert "ExecStart=/opt/tools/sbin/brprofd\n" in (
        prefix / "lib/systemd/system/brprofd.service").read_text()
    assert "/opt/tools/etc/brprof/brprofd.conf" in run(prefix, "sbin/brprofd", "--help")
    assert not any(bytes(root) in content for _, content in files(root).values())

    for _ in range(2):
        run(clone, *MAKE, "uninstall", PREFIX, f"DESTDIR={root}")
        assert files(root) == before
        assert not list(root.rglob("*brprof*"))


def test_edited_configuration_outlives_install_and_uninstall(clone, tmp_path):
    path = tmp_path / "opt/tools/etc/brprof/brprofd.conf"
    path.parent.mkdir(parents=True)
    path.write_text("[sampling]\nfrequency = 7\n")
    before = files(tmp_path)
    for target in "install", "uninstall":
        run(clone, *MAKE, target, PREFIX, f"DESTDIR={tmp_path}")
    assert files(tmp_path) == before


def test_another_prefix_recompiles_the_path_of_the_configuration(clone):
    commands = run(clone, *MAKE, "--dry-run", "install")
    assert compiled(commands) == ["daemon/config/config.c"]
    assert """-DSYSCONFDIR='"/etc"'""" in commands and "'/usr/local/bin/brprof'" in commands


def test_programs_that_cannot_run_give_an_error_and_no_man_page(clone, tmp_path):
    for name in "brprof", "brprofd":
        (tmp_path / name).touch()
    result = subprocess.run(["env", "-u", "MAKEFLAGS", "make", "build/brprof.1", PREFIX,
                             f"HELP_FROM={tmp_path}"], cwd=clone, capture_output=True, text=True)
    assert result.returncode != 0 and "set HELP_FROM" in result.stderr
    assert not (clone / "build" / "brprof.1").exists()
