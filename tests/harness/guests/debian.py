"""Unpacks Debian packages of any suite and architecture without touching the host's apt state."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .host import GuestError, run_tool

HOST_SUITE = "bookworm"
BOOKWORM = ("bookworm", "bookworm-security")
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"

# The host's proxy settings still apply. Its hooks would act on its own state, so they go.
APT_CONFIGURATION = """
Dir::State::Lists "{state}/lists";
Dir::State::status "{state}/status";
Dir::State::extended_states "{state}/extended_states";
Dir::Cache "{state}/cache";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Etc::sourcelist "{state}/sources.list";
Dir::Etc::sourceparts "{state}/empty";
Dir::Etc::preferences "{state}/preferences";
Dir::Etc::preferencesparts "{state}/empty";
#clear APT::Architectures;
#clear APT::Default-Release;
#clear APT::Update;
APT::Architecture "{architecture}";
APT::Architectures "{architecture}";
APT::Install-Recommends "false";
Acquire::Languages "none";
Acquire::Retries "3";
"""


def find_mirror(suite: str) -> str:
    """The mirror in the host's own sources that also carries this suite."""
    wanted = f"{HOST_SUITE}-security" if suite.endswith("-security") else HOST_SUITE
    mirrors = run_tool(
        "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)",
        f"Release: {wanted}", "Component: main", "Created-By: Packages",
    ).decode().split()
    if not mirrors:
        raise GuestError(f"cannot fetch from {suite}: add Debian's {wanted} to apt's sources")
    return mirrors[0]


class Archive:
    """Some suites of one architecture, as seen from a system with nothing installed."""

    def __init__(self, state: Path, suites: Iterable[str], architecture: str) -> None:
        self._state = state
        for directory in ("lists/partial", "cache/archives/partial", "empty"):
            (state / directory).mkdir(parents=True)
        (state / "status").touch()
        (state / "apt.conf").write_text(
            APT_CONFIGURATION.format(state=state, architecture=architecture))
        (state / "sources.list").write_text("".join(
            f"deb [signed-by={KEYRING}] {find_mirror(suite)} {suite} main\n" for suite in suites))
        self._apt("apt-get", "update", "--error-on=any")

    def _apt(self, tool: str, *arguments: str, cwd: Path | None = None) -> str:
        return run_tool(tool, "-c", self._state / "apt.conf", *arguments, cwd=cwd).decode()

    def prefer(self, suite: str) -> None:
        """Take a package from this suite if it has one, which apt avoids for backports."""
        (self._state / "preferences").write_text(
            f"Package: *\nPin: release n={suite}\nPin-Priority: 990\n")

    def names(self, prefix: str) -> list[str]:
        return self._apt("apt-cache", "pkgnames", prefix).split()

    def dependencies(self, package: str) -> list[str]:
        """What the package needs directly, leaving out virtual packages."""
        listing = self._apt("apt-cache", "depends", "--important", package)
        return re.findall(r"Depends: ([^<\s]+)$", listing, re.MULTILINE)

    def closure(self, packages: Iterable[str]) -> list[str]:
        """The packages and all that installing them would bring."""
        plan = self._apt("apt-get", "install", "--simulate", *packages)
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)

    def unpack(self, packages: Iterable[str], into: Path) -> None:
        """Unpack nothing unless every package can be downloaded."""
        with tempfile.TemporaryDirectory(dir=self._state) as downloads:
            self._apt("apt-get", "download", *packages, cwd=Path(downloads))
            for file in sorted(Path(downloads).glob("*.deb")):
                run_tool("dpkg-deb", "--extract", file, into)


@contextmanager
def open_archive(suites: Iterable[str], architecture: str) -> Iterator[Archive]:
    with tempfile.TemporaryDirectory(prefix="brprof-apt-") as state:
        yield Archive(Path(state), suites, architecture)
