"""Fixtures for tests that run on the host and drive a guest. README.md describes them."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pytest
from _pytest.terminal import TerminalReporter

from harness.guests.cross import fetch_sysroot
from harness.guests.guest import Guest
from harness.guests.kernel import X86_SERIES
from harness.guests.limits import Limits
from harness.guests.machine import Machine, x86_machine
from harness.guests.pmu import Pmu
from harness.guests.pool import Pool
from harness.guests.power import power_machine

POOL = Pool()

# The kernel that Debian 12 installs by default.
SYSTEMD_KERNEL = "6.1"


def pytest_configure(config: pytest.Config) -> None:
    config.add_cleanup(POOL.close)


def kernels_of(test: pytest.Item) -> Sequence[str]:
    marker = test.get_closest_marker("kernels")
    if not marker and not os.environ.get("BRPROF_THOROUGH"):
        marker = test.get_closest_marker("any_kernel")
    return marker.args if marker else list(X86_SERIES)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "kernel" in metafunc.fixturenames:
        metafunc.parametrize("kernel", kernels_of(metafunc.definition))


def pytest_terminal_summary(terminalreporter: TerminalReporter) -> None:
    if POOL.boots:
        terminalreporter.section("guests")
    for boot in POOL.boots:
        terminalreporter.line(boot)


def lend(request: pytest.FixtureRequest, name: str,
         describe: Callable[[], Machine]) -> Iterator[Guest]:
    """Lend a guest to one test, which then answers for the state of its kernel."""
    guest = POOL.get(name, describe)
    yield guest
    try:
        guest.kill_processes()
    finally:
        # pytest shows this only for a test that fails.
        request.node.add_report_section("teardown", f"console of {name}", guest.console)
    complaints = guest.new_kernel_complaints()
    if complaints or not guest.alive:
        pytest.fail("\n".join([f"the kernel of {name} complained or stopped", *complaints]), False)


@pytest.fixture
def guest(request: pytest.FixtureRequest, kernel: str) -> Iterator[Guest]:
    """An x86-64 guest with two CPUs. The test runs once for each kernel."""
    yield from lend(request, kernel, lambda: x86_machine(kernel))


@pytest.fixture
def pmu(guest: Guest) -> Iterator[Pmu]:
    """The test PMU in `guest`."""
    pmu = Pmu(guest)
    yield pmu
    if guest.alive:
        guest.kill_processes()
        pmu.close()


@pytest.fixture
def limits(guest: Guest, pmu: Pmu) -> Iterator[Limits]:
    """The limits on sampling in `guest`, which are put back afterwards."""
    limits = Limits(guest)
    yield limits
    pmu.stop()
    limits.close()


@pytest.fixture
def systemd_guest(request: pytest.FixtureRequest) -> Iterator[Guest]:
    """An x86-64 guest with systemd as PID 1, and a root that takes changes.

    Its third CPU is nohz_full, and runs only what is pinned to it.
    """
    yield from lend(request, "systemd", lambda: x86_machine(
        SYSTEMD_KERNEL, cpus=3, systemd=True, arguments="nohz_full=2 isolcpus=2"))


@pytest.fixture(scope="session")
def power_sysroot() -> Path:
    """The root of `power_guest`, and what to build its programs against."""
    return fetch_sysroot("ppc64el")


@pytest.fixture
def power_guest(request: pytest.FixtureRequest, power_sysroot: Path) -> Iterator[Guest]:
    """A POWER10 guest with one CPU."""
    yield from lend(request, "power10", lambda: power_machine(power_sysroot))
