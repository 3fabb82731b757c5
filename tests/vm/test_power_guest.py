"""The POWER10 guest runs cross-built programs, and records their real branches."""

import pytest

from harness.guests.cross import cross_compiler, cross_pkg_config
from harness.guests.host import SOURCES, run_tool

USES_A_LIBRARY = b"""
#include <sqlite3.h>
#include <stdio.h>
int main(void) { puts(sqlite3_errstr(SQLITE_NOMEM)); }
"""


def test_power_kernel_has_btf(power_guest):
    assert power_guest.check("uname -m && test -s /sys/kernel/btf/vmlinux") == "ppc64le\n"


def test_program_runs_with_the_libraries_of_the_sysroot(power_guest, power_sysroot):
    program = power_guest.shared / "uses-a-library"
    flags = run_tool(*cross_pkg_config(power_sysroot), "--cflags", "--libs", "sqlite3")
    run_tool(*cross_compiler(power_sysroot), "-o", program, "-xc", "-", *flags.decode().split(),
             stdin=USES_A_LIBRARY)
    assert power_guest.check([program]) == "out of memory\n"


def test_bhrb_records_calls_in_the_ratio_of_the_source(power_guest, power_sysroot):
    program = power_guest.shared / "bhrb"
    run_tool(*cross_compiler(power_sysroot), "-O1", "-Wall", "-Wextra", "-Werror",
             "-o", program, SOURCES / "programs/bhrb.c")

    often, seldom, *targets = power_guest.check([program]).split()
    assert targets.count(seldom) > 100
    assert targets.count(often) / targets.count(seldom) == pytest.approx(3, rel=0.1)
