# SPDX-License-Identifier: BSD-2-Clause
"""The build works on systems other than the one that it is developed on."""

import os
import re
import shutil
import subprocess

import pytest

from harness.builds import ENVIRONMENT, run
from harness.paths import CHECKOUT

BUILD_DEPENDENCIES = [line.split()[0] for line in (CHECKOUT / "packages/build.txt").open()
                      if not line.startswith("#")]

# What each system's archive offers in the way of bpftool, and what must be installed there.
ARCHIVES = {
    "debian": ({"bpftool": ""}, "bpftool"),
    "ubuntu": ({"linux-tools-common": "Provides: bpftool\n", "linux-tools-generic": ""},
               "linux-tools-generic"),
}


def stanzas(packages, fields):
    return "".join(f"Package: {name}\nVersion: 7.1\nArchitecture: all\n{fields}{extra}\n"
                   for name, extra in packages.items())


def make_with_a_warning(tmp_path, target, *arguments):
    """Every file that is compiled gives a warning, as under a compiler that is newer than ours."""
    header = tmp_path / "warns.h"
    header.write_text('#warning "a new warning"\n')
    return subprocess.run(["make", target, f"BUILD={tmp_path}", f"CLANG=clang -include {header}",
                           *arguments], cwd=CHECKOUT, env=ENVIRONMENT, text=True,
                          capture_output=True)


@pytest.mark.unprivileged
def test_warning_does_not_stop_a_users_build(tmp_path):
    result = make_with_a_warning(tmp_path, tmp_path / "bpf/sources/stacks.bpf.o")
    assert result.returncode == 0 and "a new warning" in result.stderr


@pytest.mark.unprivileged
def test_warning_stops_the_linters(tmp_path):
    result = make_with_a_warning(tmp_path, "lint-warnings")
    assert result.returncode != 0 and 'error: "a new warning"' in result.stderr


@pytest.mark.unprivileged
@pytest.mark.parametrize("target, strict", [("all", False), ("lint-warnings", True)])
def test_only_the_linters_make_warnings_errors(tmp_path, target, strict):
    commands = run(CHECKOUT, "make", "--dry-run", target, f"BUILD={tmp_path}").replace("\\\n", "")
    compilations = [line for line in commands.splitlines() if " -Wall " in line]
    assert {"-Werror" in line for line in compilations} == {strict}
    assert any(" -c tests/unit/" in line for line in compilations) == strict


@pytest.mark.parametrize("system", ARCHIVES)
def test_bootstrap_has_apt_install_the_package_that_the_system_has(tmp_path, system):
    """apt and dpkg are real. Their archive and database are made up, and apt only simulates."""
    offered, expected = ARCHIVES[system]
    for name in "archive", "lists/partial", "cache", "upper", "work", "build":
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "archive/Packages").write_text(stanzas(offered, "Filename: x.deb\nSize: 1\n"))
    (tmp_path / "status").write_text(stanzas(
        {name: "" for name in BUILD_DEPENDENCIES if name != "bpftool"},
        "Status: install ok installed\n"))
    (tmp_path / "sources.list").write_text(f"deb [trusted=yes] file:{tmp_path}/archive ./\n")
    (tmp_path / "os-release").write_text(f"ID={system}\n")
    (tmp_path / "apt.conf").write_text(f"""
        Dir::Etc {{ SourceList "{tmp_path}/sources.list"; SourceParts "-"; Parts "/dev/null"; }};
        Dir::State {{ Lists "{tmp_path}/lists"; status "{tmp_path}/status"; }};
        Dir::Cache "{tmp_path}/cache";
        APT::Sandbox::User "root";
        APT::Get::Simulate "true";
    """)

    output = run(CHECKOUT, "unshare", "--mount", "sh", "-ec", """
        mount --bind "$1/os-release" /etc/os-release
        mount -t overlay -o "lowerdir=/usr/sbin,upperdir=$1/upper,workdir=$1/work" none /usr/sbin
        ./bootstrap clean "BUILD=$1/build"
    """, "sh", tmp_path, APT_CONFIG=f"{tmp_path}/apt.conf", DPKG_ADMINDIR=str(tmp_path))
    assert re.findall(r"^Inst (\S+)", output, re.M) == [expected]
    assert not (tmp_path / "build").exists()


@pytest.mark.unprivileged
def test_bootstrap_names_the_packages_where_there_is_no_apt(tmp_path):
    for name in "dirname", "sed", "sort", "xargs", "echo", "fold":
        os.symlink(shutil.which(name), tmp_path / name)
    result = subprocess.run([CHECKOUT / "bootstrap"], env={"PATH": str(tmp_path)}, text=True,
                            capture_output=True)
    assert result.returncode == 1 and set(BUILD_DEPENDENCIES) <= set(result.stdout.split())
