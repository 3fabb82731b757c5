# SPDX-License-Identifier: BSD-2-Clause
"""The builds that the benchmark compares, by optimizer. The first of each is the baseline."""

from collections.abc import Iterator
from pathlib import Path

from harness.conda import conda_gcc
from harness.guests.host import run_tool
from .programs import changed
from .steps import LLVM, Steps, Word

Variants = Iterator[tuple[str, Path]]

PROFILING = ("-g", "-fdebug-info-for-profiling")
PROBES = (*PROFILING, "-fpseudo-probe-for-profiling")
PROFI = (*PROFILING, "-fsample-profile-use-profi")
FIRST_SEGMENT = 0x400000  # which create_gcov counts addresses from


def clang(steps: Steps, *flags: str) -> Path:
    return steps.compile(LLVM / "clang", *flags)


def clang_sampled(steps: Steps, ran: Path, flags: tuple[str, ...]) -> Path:
    return clang(steps, *flags, f"-fprofile-sample-use={steps.optimize(ran, 'clang')}")


def with_bolt(steps: Steps, plain: Path) -> Variants:
    yield "plain -O2", plain
    yield "instrumented", steps.bolt(plain, steps.bolt_instrumented(plain))
    yield "perf, no LBR", steps.bolt(plain, steps.perf2bolt(plain, "-nl", "-p", steps.perf(plain)))
    first = steps.optimize(plain, "bolt")
    yield "brprof", first
    yield "brprof, second round", steps.optimize(plain, "bolt", ran=first)


def gcc_for_bolt(steps: Steps) -> Path:
    return steps.compile("gcc", "-g", "-fno-reorder-blocks-and-partition")


def with_bolt_on_gcc(steps: Steps) -> Variants:
    return with_bolt(steps, gcc_for_bolt(steps))


def with_bolt_after_changes(steps: Steps) -> Variants:
    """Production runs the old source, as it was built or as BOLT rewrote it."""
    old, new = gcc_for_bolt(steps), gcc_for_bolt(Steps(changed(steps.program), steps.brprof))
    yield "plain -O2", new
    yield "instrumented", steps.bolt(new, steps.bolt_instrumented(new))
    yield "brprof", steps.optimize(new, "bolt", ran=old)
    yield "brprof, second round", steps.optimize(new, "bolt", ran=steps.optimize(old, "bolt"))


def with_bolt_on_clang(steps: Steps) -> Variants:
    return with_bolt(steps, clang(steps, *PROFILING))


def with_clang(steps: Steps) -> Variants:
    plain = clang(steps, *PROFILING)
    yield "plain -O2", plain

    counting = clang(steps, "-fprofile-generate")
    raw = steps.run("train", "env", "LLVM_PROFILE_FILE=OUT", counting, *steps.program.train)
    merged = steps.run("merge", LLVM / "llvm-profdata", "merge", raw, "-o", "OUT")
    yield "instrumented", clang(steps, f"-fprofile-use={merged}")

    ranges = [f"{at:x}-{at:x}:{count}" for at, count in steps.perf_addresses(plain).items()]
    profile = steps.profgen(plain, steps.text([str(len(ranges)), *ranges, "0"]))
    yield "perf, no LBR", clang(steps, *PROFI, f"-fprofile-sample-use={profile}")

    yield "brprof", clang_sampled(steps, plain, PROFI)
    yield "brprof, pseudo-probes", clang_sampled(steps, clang(steps, *PROBES), PROBES)


def with_both(steps: Steps) -> Variants:
    """Production runs the first round's output, and the second round starts from its profile."""
    yield "plain -O2", clang(steps, *PROFILING)
    compiled = clang_sampled(steps, clang(steps, *PROBES), PROBES)
    first = steps.optimize(compiled, "bolt")
    yield "brprof", first
    yield "second round of BOLT", steps.optimize(compiled, "bolt", ran=first)
    yield "second round of both", steps.optimize(clang_sampled(steps, first, PROBES), "bolt")


def gcc_sampled(steps: Steps, gcc: Word, profile: Path) -> Path:
    """The flags are those that `brprof optimize` prints for gcc 12, or else for gcc 16."""
    flags = [] if gcc == "gcc" else ["-fprofile-partial-training", "-fno-crossjumping"]
    return steps.compile(gcc, "-g", *flags, f"-fauto-profile={profile}")


def with_any_gcc(steps: Steps, gcc: Word, plain: Path) -> Variants:
    def train(out: Path) -> None:
        run_tool("env", f"GCOV_PREFIX={out}", "GCOV_PREFIX_STRIP=99", counting,
                 *steps.program.train)

    yield "plain -O2", plain
    counting = steps.compile(gcc, "-fprofile-generate")
    counts = steps.make("train", [counting], train)
    here = f"-fprofile-prefix-path={counting.parent.with_name(steps.program.name)}-build.partial"
    yield "instrumented", steps.compile(gcc, f"-fprofile-use={counts}", here)

    first = gcc_sampled(steps, gcc, steps.optimize(plain, "gcc"))
    yield "brprof", first
    yield "brprof, second round", gcc_sampled(steps, gcc, steps.optimize(first, "gcc"))


def with_gcc(steps: Steps) -> Variants:
    plain = steps.compile("gcc", "-gdwarf-4")
    yield from with_any_gcc(steps, "gcc", plain)
    yield "empty profile", gcc_sampled(steps, "gcc", steps.empty_gcc_profile())

    samples = [f"{at - FIRST_SEGMENT:x}:{count}"
               for at, count in steps.perf_addresses(plain).items()]
    text = steps.text(["0", str(len(samples)), *samples, "0"])
    yield "perf, no LBR", gcc_sampled(steps, "gcc", steps.create_gcov(plain, text))


def with_gcc_16(steps: Steps) -> Variants:
    gcc = str(conda_gcc(16))
    return with_any_gcc(steps, gcc, steps.compile(gcc, "-g"))


OPTIMIZERS = {"bolt": with_bolt_on_gcc, "bolt-changed": with_bolt_after_changes,
              "bolt-on-clang": with_bolt_on_clang, "clang": with_clang, "both": with_both,
              "gcc": with_gcc, "gcc-16": with_gcc_16}
