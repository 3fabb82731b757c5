"""A POWER10 machine, whose emulated BHRB gives the kernel's own driver real branch records."""

import os
from pathlib import Path

from .cache import cached
from .debian import BOOKWORM, open_archive
from .host import SOURCES
from .kernel import Series, fetch_kernel
from .machine import Machine, build_agent

# Bookworm's kernel has no BTF on this architecture.
SERIES = Series(("trixie",), "ppc64el", r"6\.12\.\d+\+deb13-powerpc64le", with_headers=False)

SYSROOT_PACKAGES = SOURCES / "power-packages.txt"


def fill_emulator(directory: Path) -> None:
    with open_archive([*BOOKWORM, "bookworm-backports"], "amd64") as archive:
        archive.prefer("bookworm-backports")
        archive.unpack(archive.closure(["qemu-system-ppc"]), directory)


def fetch_emulator() -> tuple[str, ...]:
    """QEMU 10 with its own libraries, beside the host's 7.2, which crashes this guest."""
    root = cached("qemu-ppc", [], fill_emulator)
    libraries = [root / lib / "x86_64-linux-gnu" for lib in ("lib", "usr/lib")]
    return (
        str(libraries[0] / "ld-linux-x86-64.so.2"),
        "--library-path", ":".join(map(str, libraries)),
        str(root / "usr/bin/qemu-system-ppc64"), "-L", str(root / "usr/share/qemu"),
    )


def make_links_relative(root: Path) -> None:
    """The linker would follow an absolute link to the host's file."""
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


def fetch_sysroot() -> Path:
    """Debian 12's ppc64el packages and all that they depend on, unpacked but not configured."""
    wanted = sorted(SYSROOT_PACKAGES.read_text().split())

    def fill(directory: Path) -> None:
        with open_archive(BOOKWORM, "ppc64el") as archive:
            archive.unpack(archive.closure(wanted), directory)
        make_links_relative(directory)

    return cached("sysroot-ppc64el", wanted, fill)


def cross_compiler(sysroot: Path) -> list[str]:
    return ["clang", "--target=powerpc64le-linux-gnu", f"--sysroot={sysroot}", "-fuse-ld=lld",
            "-Wno-unused-command-line-argument"]


def cross_pkg_config(sysroot: Path) -> list[str]:
    directories = f"{sysroot}/usr/lib/powerpc64le-linux-gnu/pkgconfig:{sysroot}/usr/share/pkgconfig"
    return ["env", f"PKG_CONFIG_SYSROOT_DIR={sysroot}", f"PKG_CONFIG_LIBDIR={directories}",
            "pkg-config"]


def power_machine(sysroot: Path) -> Machine:
    return Machine(
        kernel=fetch_kernel("6.12-ppc64el", SERIES),
        emulator=(*fetch_emulator(), "-M", "pseries,x-vof=on", "-cpu", "power10"),
        kernel_arguments="console=hvc0",
        agent=build_agent("ppc64el", cross_compiler(sysroot)),
        cpus=1,
        root=sysroot,
    )
