"""What a guest is made of, and the initramfs and QEMU command line that follow from it."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..paths import CHECKOUT
from .cache import cached
from .host import SOURCES, run_tool
from .kernel import X86_SERIES, Kernel, fetch_kernel

HOST_ROOT = Path("/")

KERNEL_ARGUMENTS = " ".join([
    "panic=-1",
    "loglevel=5",  # warnings reach the console
    "sysctl.kernel.perf_cpu_time_max_percent=0",  # or slow emulation lowers the sampling rate
    "mitigations=off", "cryptomgr.notests", "init_on_alloc=0",  # these save time
    "initcall_blacklist=jent_mod_init",
])

# Linux and glibc would prefer these, and emulating them is slower than doing without.
SLOW_X86_FEATURES = ("la57", "erms", "fsrm", "smap", "xsave", "pku", "pks")


@dataclass(frozen=True)
class Machine:
    kernel: Kernel
    emulator: tuple[str, ...]
    kernel_arguments: str
    agent: Path
    cpus: int
    root: Path = HOST_ROOT
    systemd: bool = False

    @property
    def needs_overlay(self) -> bool:
        """Whether the root must be writable: to install into, or to make mount points in."""
        return self.systemd or self.root != HOST_ROOT


def build_agent(architecture: str, compiler: Sequence[str]) -> Path:
    source = SOURCES / "boot/agent.c"

    def fill(directory: Path) -> None:
        run_tool(*compiler, "-O2", "-Wall", "-Wextra", "-Werror", "-static", "-s",
                 "-o", directory / "agent", source)

    return cached(f"agent-{architecture}", [source], fill) / "agent"


def x86_machine(series: str, cpus: int = 2, systemd: bool = False,
                arguments: str = "") -> Machine:
    """It is emulated even where KVM works, so that no real PMU shows through."""
    return Machine(
        kernel=fetch_kernel(series, X86_SERIES[series]),
        emulator=("qemu-system-x86_64", "-cpu",
                  ",".join(["max", *(f"{feature}=off" for feature in SLOW_X86_FEATURES)])),
        # An emulated CPU that the host keeps waiting fails the kernel's checks of its timers.
        # Routing interrupts through ACPI would take a quarter of the boot.
        kernel_arguments=f"console=ttyS0 no_timer_check tsc=reliable pci=noacpi {arguments}",
        agent=build_agent("amd64", ["cc"]),
        cpus=cpus,
        systemd=systemd,
    )


def write_settings(machine: Machine, shared: Path, into: Path) -> None:
    into.mkdir()
    (into / "shared").write_text(str(shared))
    (into / "visible").write_text("".join(f"{path}\n" for path in sorted({CHECKOUT, Path.cwd()})))
    if machine.needs_overlay:
        (into / "overlay").touch()
    if machine.systemd:
        (into / "systemd").touch()


def build_initramfs(machine: Machine, shared: Path, directory: Path) -> Path:
    tree = directory / "initramfs"
    (tree / "bin").mkdir(parents=True)
    shutil.copy(SOURCES / "boot/init", tree)
    shutil.copy(SOURCES / "boot/guest-agent.service", tree)
    shutil.copy(machine.root / "bin/busybox", tree / "bin")
    shutil.copy(machine.agent, tree / "bin")
    shutil.copytree(machine.kernel.modules, tree / "modules")
    write_settings(machine, shared, tree / "settings")

    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    archive = directory / "initramfs.cpio"
    archive.write_bytes(run_tool("cpio", "--create", "--format=newc", "--owner=0:0",
                                 cwd=tree, stdin=names.encode()))
    shutil.rmtree(tree)
    return archive


def export(tag: str, path: Path, writable: bool = False) -> list[str]:
    escaped = str(path).replace(",", ",,")
    options = f"security_model=none,multidevs=remap,readonly={'off' if writable else 'on'}"
    return ["-fsdev", f"local,id={tag},path={escaped},{options}",
            "-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"]


def qemu_command(machine: Machine, initramfs: Path, shared: Path, channel_fd: int) -> list[str]:
    """The console is QEMU's standard output."""
    return [
        *machine.emulator, "-m", "1536M", "-smp", str(machine.cpus),
        # With a thread for each CPU, one can keep running code that another has patched. Opening
        # a perf event patches the scheduler, so the kernel would now and then die of a stale int3.
        "-accel", "tcg,thread=single",
        "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
        "-kernel", str(machine.kernel.image), "-initrd", str(initramfs),
        "-append", f"{machine.kernel_arguments} {KERNEL_ARGUMENTS}",
        *export("root", machine.root),
        *export("host", HOST_ROOT),
        *export("shared", shared, writable=True),
        "-chardev", f"socket,id=channel,fd={channel_fd}",
        "-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=channel",
    ]
