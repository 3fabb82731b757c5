"""Debian's stock kernels, cut down to what a guest boots from and a module builds against."""

import lzma
import re
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

from .cache import cached
from .debian import BOOKWORM, Archive, open_archive
from .host import GuestError, run_tool

BOOT_MODULES = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay")
RELEASES_TO_TRY = 4
XZ_MAGIC = b"\xfd7zXZ\0"


@dataclass(frozen=True)
class Series:
    suites: tuple[str, ...]
    architecture: str
    release_pattern: str
    with_headers: bool = True


X86_SERIES = {
    "6.1": Series(BOOKWORM, "amd64", r"6\.1\.0-\d+-amd64"),
    "6.12": Series(BOOKWORM, "amd64", r"6\.12\.\d+\+deb12-amd64"),
}


@dataclass(frozen=True)
class Kernel:
    directory: Path

    @property
    def release(self) -> str:
        return (self.directory / "release").read_text()

    @property
    def image(self) -> Path:
        return self.directory / "vmlinux"

    @property
    def modules(self) -> Path:
        """The modules that a guest needs, with names that sort in loading order."""
        return self.directory / "modules"

    @property
    def headers(self) -> Path:
        return self.directory / "usr/src" / f"linux-headers-{self.release}"


def newest_releases(archive: Archive, series: Series) -> list[str]:
    # Debian lists old images for longer than their headers.
    prefix = "linux-headers-" if series.with_headers else "linux-image-"
    releases = [name.removeprefix(prefix) for name in archive.names(prefix)]
    releases = [release for release in releases if re.fullmatch(series.release_pattern, release)]
    releases.sort(key=lambda release: list(map(int, re.findall(r"\d+", release))), reverse=True)
    return releases[:RELEASES_TO_TRY]


def packages_of(archive: Archive, series: Series, release: str) -> list[str]:
    image, headers = f"linux-image-{release}", f"linux-headers-{release}"
    if not series.with_headers:
        return [image]
    parts = [name for name in archive.dependencies(headers)
             if name.startswith(("linux-headers-", "linux-kbuild-"))]
    return [image, headers, *parts]


def unpack_newest(series: Series, into: Path) -> str:
    """A mirror can list a release whose files it lacks, so fall back to older ones."""
    failures = []
    with open_archive(series.suites, series.architecture) as archive:
        for release in newest_releases(archive, series):
            try:
                archive.unpack(packages_of(archive, series, release), into)
                return release
            except GuestError as error:
                failures.append(str(error))
    wanted = f"cannot fetch a kernel like {series.release_pattern} from {', '.join(series.suites)}"
    raise GuestError("\n".join([wanted, *failures]))


def decompress_image(image: bytes) -> bytes:
    """Decompressing under emulation would double the boot time."""
    if image.startswith(b"\x7fELF"):
        return image
    # The x86 boot protocol: setup_sects, then payload_offset and payload_length.
    start = (image[0x1f1] + 1) * 512
    offset, length = struct.unpack_from("<II", image, 0x248)
    payload = image[start + offset:start + offset + length - 4]  # less the appended size
    if payload.startswith(XZ_MAGIC):
        return lzma.decompress(payload)
    return run_tool("zstd", "--decompress", "--stdout", stdin=payload)


def copy_boot_modules(tree: Path, into: Path) -> None:
    files = {file.name.split(".")[0].replace("-", "_"): file for file in tree.rglob("*.ko*")}
    copied: list[str] = []

    def copy(name: str) -> None:
        if name in copied or name not in files:  # one with no file is built in
            return
        module = files[name].read_bytes()
        if module.startswith(XZ_MAGIC):
            module = lzma.decompress(module)
        for needed in re.findall(rb"\0depends=([^\0]*)", module)[0].decode().split(","):
            copy(needed.replace("-", "_"))
        (into / f"{len(copied):02}-{name}.ko").write_bytes(module)
        copied.append(name)

    into.mkdir()
    for name in BOOT_MODULES:
        copy(name)


def relocate_headers(headers: Path) -> None:
    """Debian's makefile names the common headers by the path that they would be installed at."""
    common, = headers.parent.glob("linux-headers-*-common")
    (headers / "Makefile").write_text(
        f"include $(realpath $(dir $(lastword $(MAKEFILE_LIST)))../{common.name})/Makefile\n")


def fill_kernel(series: Series, directory: Path) -> None:
    release = unpack_newest(series, directory)
    kernel = Kernel(directory)
    (directory / "release").write_text(release)

    image, = (directory / "boot").glob("vmlinu[xz]-*")
    kernel.image.write_bytes(decompress_image(image.read_bytes()))
    tree, = directory.glob("**/lib/modules/*/kernel")
    copy_boot_modules(tree, kernel.modules)
    shutil.rmtree(tree)
    if series.with_headers:
        relocate_headers(kernel.headers)


def fetch_kernel(name: str, series: Series) -> Kernel:
    inputs = [repr(series), *BOOT_MODULES]
    return Kernel(cached(f"linux-{name}", inputs, lambda into: fill_kernel(series, into)))
