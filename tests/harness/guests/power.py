"""A POWER10 machine, whose emulated BHRB gives the kernel's own driver real branch records."""

from pathlib import Path

from .cache import cached
from .cross import cross_compiler
from .debian import BOOKWORM, open_archive
from .kernel import Series, fetch_kernel
from .machine import Machine, build_agent

# Bookworm's kernel has no BTF on this architecture.
SERIES = Series(("trixie",), "ppc64el", r"6\.12\.\d+\+deb13-powerpc64le", with_headers=False)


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


def power_machine(sysroot: Path) -> Machine:
    return Machine(
        kernel=fetch_kernel("6.12-ppc64el", SERIES),
        emulator=(*fetch_emulator(), "-M", "pseries,x-vof=on", "-cpu", "power10"),
        kernel_arguments="console=hvc0",
        agent=build_agent("ppc64el", cross_compiler(sysroot)),
        cpus=1,
        root=sysroot,
    )
