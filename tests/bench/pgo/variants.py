# SPDX-License-Identifier: BSD-2-Clause
"""The builds that the benchmark compares, by optimizer. The first of each is the baseline."""

from collections.abc import Iterator
from pathlib import Path

from harness.guests.host import run_tool
from .steps import LLVM, Steps

Variants = Iterator[tuple[str, Path]]

PROFILING = ("-g", "-fdebug-info-for-profiling")
PROBES = (*PROFILING, "-fpseudo-probe-for-profiling")
CONTEXTS = ("--csspgo-preinliner=0", "--gen-cs-nested-profile=0")
FIRST_SEGMENT = 0x400000  # which create_gcov counts addresses from
MAPPED_BACK = ("--enable-bat", "--update-debug-sections")


def clang(steps: Steps, *flags: str) -> Path:
    return steps.compile(LLVM / "clang", *flags)


def clang_sampled(steps: Steps, ran: Path, flags: tuple[str, ...], kind: str = "llvm") -> Path:
    profile = steps.profgen(ran, steps.export(kind, ran), *(CONTEXTS if kind == "llvm-cs" else ()))
    return clang(steps, *flags, f"-fprofile-sample-use={profile}")


def bolt_sampled(steps: Steps, binary: Path, ran: Path) -> Path:
    data = steps.perf2bolt(ran, "--pa", "-p", steps.export("bolt", ran))
    return steps.bolt(binary, data, *MAPPED_BACK)


def with_bolt(steps: Steps, plain: Path) -> Variants:
    yield "plain -O2", plain
    yield "instrumented", steps.bolt(plain, steps.bolt_instrumented(plain))
    yield "perf, no LBR", steps.bolt(plain, steps.perf2bolt(plain, "-nl", "-p", steps.perf(plain)))
    first = bolt_sampled(steps, plain, plain)
    yield "brprof", first
    yield "brprof, second round", bolt_sampled(steps, plain, first)


def with_bolt_on_gcc(steps: Steps) -> Variants:
    return with_bolt(steps, steps.compile("gcc", "-g", "-fno-reorder-blocks-and-partition"))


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
    yield "perf, no LBR", clang(steps, *PROFILING, f"-fprofile-sample-use={profile}")

    yield "brprof", clang_sampled(steps, plain, PROFILING)
    yield "brprof, llvm-cs", clang_sampled(steps, plain, PROFILING, "llvm-cs")
    yield "brprof, pseudo-probes", clang_sampled(steps, clang(steps, *PROBES), PROBES)


def with_both(steps: Steps) -> Variants:
    """Production runs the first round's output, and the second round starts from its profile."""
    yield "plain -O2", clang(steps, *PROFILING)
    compiled = clang_sampled(steps, clang(steps, *PROBES), PROBES)
    first = bolt_sampled(steps, compiled, compiled)
    yield "brprof", first
    yield "second round of BOLT", bolt_sampled(steps, compiled, first)
    again = clang_sampled(steps, first, PROBES)
    yield "second round of both", bolt_sampled(steps, again, again)


def with_gcc(steps: Steps) -> Variants:
    def sampled(profile: Path) -> Path:
        return steps.compile("gcc", "-g", f"-fauto-profile={profile}")

    def train(out: Path) -> None:
        run_tool("env", f"GCOV_PREFIX={out}", "GCOV_PREFIX_STRIP=99", counting,
                 *steps.program.train)

    plain = steps.compile("gcc", "-gdwarf-4")
    yield "plain -O2", plain

    counting = steps.compile("gcc", "-fprofile-generate")
    counts = steps.make("train", [counting], train)
    here = f"-fprofile-prefix-path={counting.parent.with_name(steps.program.name)}-build.partial"
    yield "instrumented", steps.compile("gcc", f"-fprofile-use={counts}", here)
    yield "empty profile", sampled(steps.empty_gcc_profile())

    samples = [f"{at - FIRST_SEGMENT:x}:{count}"
               for at, count in steps.perf_addresses(plain).items()]
    text = steps.text(["0", str(len(samples)), *samples, "0"])
    yield "perf, no LBR", sampled(steps.create_gcov(plain, text))

    first = sampled(steps.export("gcc", plain))
    yield "brprof", first
    yield "brprof, second round", sampled(steps.export("gcc", first))


OPTIMIZERS = {"bolt": with_bolt_on_gcc, "bolt-on-clang": with_bolt_on_clang, "clang": with_clang,
              "both": with_both, "gcc": with_gcc}
