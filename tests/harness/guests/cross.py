# SPDX-License-Identifier: BSD-2-Clause
"""Building for other architectures, with clang and a root of Debian's packages."""

import os
import shlex
from pathlib import Path

from ..paths import CHECKOUT
from .cache import cached
from .debian import BOOKWORM, open_archive
from .host import SOURCES, run_tool

SYSROOT_PACKAGES = SOURCES / "power-packages.txt"


def make_links_relative(root: Path) -> None:
    """The linker would follow an absolute link to the host's file."""
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


def fetch_sysroot(architecture: str) -> Path:
    """Debian 12's packages and all that they depend on, unpacked but not configured."""
    wanted = sorted(SYSROOT_PACKAGES.read_text().split())

    def fill(directory: Path) -> None:
        with open_archive(BOOKWORM, architecture) as archive:
            archive.unpack(archive.closure(wanted), directory)
        make_links_relative(directory)

    return cached(f"sysroot-{architecture}", wanted, fill)


def triplet(sysroot: Path) -> str:
    return next(sysroot.glob("usr/lib/*-linux-gnu")).name


def cross_compiler(sysroot: Path) -> list[str]:
    return ["clang", f"--target={triplet(sysroot)}", f"--sysroot={sysroot}", "-fuse-ld=lld",
            "-Wno-unused-command-line-argument"]


def cross_pkg_config(sysroot: Path) -> list[str]:
    directories = f"{sysroot}/usr/lib/{triplet(sysroot)}/pkgconfig:{sysroot}/usr/share/pkgconfig"
    return ["env", f"PKG_CONFIG_SYSROOT_DIR={sysroot}", f"PKG_CONFIG_LIBDIR={directories}",
            "pkg-config"]


def cross_build(sysroot: Path) -> Path:
    """Return a directory with brprof and brprofd. They are not optimized, to build sooner."""
    directory = CHECKOUT / "build" / sysroot.name.replace("sysroot", "cross")
    run_tool("env", "-u", "MAKEFLAGS", "make", "-C", CHECKOUT, f"-j{os.cpu_count()}", "SANITIZE=",
             f"BUILD={directory}", f"CC={shlex.join(cross_compiler(sysroot))}", "CFLAGS=-O0",
             f"PKG_CONFIG={shlex.join(cross_pkg_config(sysroot))}", f"SYSROOT={sysroot}")
    return directory
