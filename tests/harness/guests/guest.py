"""A running guest."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from .channel import Channel, Kind, Listener
from .host import GuestError, run_tool
from .machine import Machine, build_initramfs, qemu_command
from .process import DEFAULT_TIMEOUT, Command, GuestTimeout, Process, Result

BOOT_TIMEOUT = 300.0
POLL_INTERVAL = 0.1

KERNEL_COMPLAINT = re.compile(
    r"^\[[ \d.]+\] .*(?:WARNING: CPU|BUG:|kernel BUG|Oops|Kernel panic|Call Trace:).*",
    re.MULTILINE)


class Guest:
    """Boots when it is made. Commands run as root, in the host's working directory.

    The guest caches the host's files, so it may not see changes to one that it has read.
    `shared` is a directory with the same path on both sides, in which either may write.
    """

    def __init__(self, machine: Machine) -> None:
        self.release = machine.kernel.release
        self.machine = machine
        self._directory = Path(tempfile.mkdtemp(prefix="brprof-guest-")).resolve()
        self._console_checked = 0
        self._processes: list[Process] = []
        self.shared = self._directory / "shared"
        self.shared.mkdir()
        self.shared.chmod(0o1777)
        try:
            self._start_qemu()
        except BaseException:
            shutil.rmtree(self._directory)
            raise
        try:
            self._wait_for_boot()
        except BaseException:
            self.close()
            raise

    def _start_qemu(self) -> None:
        initramfs = build_initramfs(self.machine, self.shared, self._directory)
        ours, theirs = socket.socketpair()
        command = qemu_command(self.machine, initramfs, self.shared, theirs.fileno())
        with theirs, open(self._directory / "console", "wb") as console:
            # No guest may outlive a test run that is killed.
            self._qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command], pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL, stdout=console, stderr=subprocess.STDOUT)
        self._channel = Channel(ours)

    def _wait_for_boot(self) -> None:
        try:
            if not self._channel.wait(self._channel.boot.finished, BOOT_TIMEOUT):
                raise GuestTimeout(f"no answer in {BOOT_TIMEOUT} s")
        except GuestError as error:
            raise GuestError(f"{self.release} did not boot: {error}\n{self.console}") from None

    def close(self) -> None:
        self._qemu.kill()
        self._qemu.wait()
        self._channel.close()
        shutil.rmtree(self._directory, ignore_errors=True)

    @property
    def alive(self) -> bool:
        return self._channel.connected

    @property
    def console(self) -> str:
        return (self._directory / "console").read_text(errors="replace")

    def new_kernel_complaints(self) -> list[str]:
        """The lines that announce an oops or a warning, since the last call."""
        console = self.console
        start, self._console_checked = self._console_checked, console.rfind("\n") + 1
        return KERNEL_COMPLAINT.findall(console[start:self._console_checked])

    def start(self, command: Command, cwd: Path | None = None,
              listener: Listener | None = None) -> Process:
        process = Process(self._channel, command, cwd or Path.cwd(), listener)
        self._processes.append(process)
        return process

    def run(self, command: Command, timeout: float = DEFAULT_TIMEOUT,
            cwd: Path | None = None) -> Result:
        return self.start(command, cwd).wait(timeout)

    def check(self, command: Command, timeout: float = DEFAULT_TIMEOUT,
              cwd: Path | None = None) -> str:
        """Return the standard output of a command that must succeed."""
        process = self.start(command, cwd)
        result = process.wait(timeout)
        if result.status != 0:
            raise GuestError(process.describe(f"ended with status {result.status}"))
        return result.stdout

    def wait_until(self, command: Command, timeout: float = DEFAULT_TIMEOUT) -> str:
        """Repeat the command until it succeeds, and return its standard output."""
        deadline = time.monotonic() + timeout
        while (process := self.start(command)).wait(timeout).status != 0:
            if time.monotonic() > deadline:
                raise GuestTimeout(process.describe(f"still failed after {timeout} s"))
            time.sleep(POLL_INTERVAL)
        return process.stdout

    def kill_processes(self) -> None:
        """Kill whatever the commands so far have left running in their process groups."""
        while self._processes:
            self._processes.pop().kill()

    def read_bytes(self, path: str | Path) -> bytes:
        return self._access_file(Kind.READ, path)

    def read(self, path: str | Path) -> str:
        return self.read_bytes(path).decode(errors="replace")

    def write(self, path: str | Path, data: str | bytes, mode: int = 0o644) -> None:
        self._access_file(Kind.WRITE, path, data.encode() if isinstance(data, str) else data, mode)

    def lay_over_root(self, tree: Path) -> None:
        """Copy a host directory, such as a DESTDIR, over a root that has an overlay."""
        archive = self.shared / "overlay.tar"
        run_tool("tar", "--create", "--file", archive, "--owner=0", "--group=0", "-C", tree, ".")
        self.check(["tar", "--extract", "--file", archive, "-C", "/",
                    "--keep-directory-symlink", "--no-overwrite-dir"])
        archive.unlink()

    def _access_file(self, kind: Kind, path: str | Path, data: bytes = b"", mode: int = 0) -> bytes:
        """Raises the OSError that the guest met."""
        name = os.fsencode(Path.cwd() / path)
        request = self._channel.send(kind, name + b"\0" + data, mode)
        if not self._channel.wait(request.finished, DEFAULT_TIMEOUT):
            raise GuestTimeout(f"{path} was not ready in {DEFAULT_TIMEOUT} s")
        if request.outcome:
            raise OSError(-request.outcome, os.strerror(-request.outcome), str(path))
        return bytes(request.streams[0])
