"""The program behind tests/vm/run."""

import argparse
import signal
import sys
from contextlib import closing

from .guest import Guest
from .host import GuestError
from .kernel import X86_SERIES
from .machine import x86_machine
from .pmu import VENDORS, Pmu
from .script import Branch, BranchType, Sample

STATUS_GUEST_FAILED = 125
STATUS_SIGNAL_BASE = 128

DESCRIPTION = f"""Run a command as root in an x86-64 guest that sees the host's files read-only,
and pass on its output and exit status. The status is {STATUS_GUEST_FAILED} if the guest fails or
its kernel warns. Kernels are kept in $BRPROF_VM_CACHE, by default build/vm."""

# A loop that calls a function.
LOOP = Sample(ip=0x401000, user_frames=[0x401000, 0x400105], branches=[
    Branch(0x401020, 0x401000, mispredicted=True, cycles=3, type=BranchType.COND),
    Branch(0x402010, 0x401015, predicted=True, cycles=7, type=BranchType.RET),
    Branch(0x401010, 0x402000, predicted=True, cycles=2, type=BranchType.CALL),
] * 4)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/vm/run", description=DESCRIPTION)
    parser.add_argument("kernel", choices=X86_SERIES)
    parser.add_argument("--pmu", choices=VENDORS, metavar="VENDOR",
                        help=f"load the test PMU, playing one sample, as: {', '.join(VENDORS)}")
    parser.add_argument("--cpus", type=int, default=2, metavar="N", help="default: 2")
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="put -- before it")
    return parser.parse_args()


def pass_on(stream: int, data: bytes) -> None:
    output = (sys.stdout, sys.stderr)[stream].buffer
    output.write(data)
    output.flush()


def run_command(guest: Guest, arguments: argparse.Namespace) -> int:
    if arguments.pmu:
        pmu = Pmu(guest)
        pmu.act_as(arguments.pmu)
        pmu.play([LOOP], snapshot=LOOP.branches)
    status = guest.start(arguments.command, listener=pass_on).wait(timeout=None).status
    if guest.new_kernel_complaints():
        raise GuestError("the guest's kernel complained")
    return status if status >= 0 else STATUS_SIGNAL_BASE - status


def run_in_guest(arguments: argparse.Namespace) -> int:
    with closing(Guest(x86_machine(arguments.kernel, arguments.cpus))) as guest:
        try:
            return run_command(guest, arguments)
        except GuestError as error:
            raise GuestError(f"{error}; its console:\n{guest.console}") from None


def main() -> int:
    arguments = parse_arguments()
    # Leave by an exception, so that the guest's files are removed.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda caught, _: sys.exit(STATUS_SIGNAL_BASE + caught))
    try:
        return run_in_guest(arguments)
    except GuestError as error:
        print(f"{sys.argv[0]}: {error}", file=sys.stderr)
        return STATUS_GUEST_FAILED
