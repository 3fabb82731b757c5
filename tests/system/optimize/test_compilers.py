# SPDX-License-Identifier: BSD-2-Clause
"""`brprof optimize --with`: each real compiler builds with the profile and the printed flags."""

import os
import re
import shlex
from collections import Counter

import pytest
from harness.conda import conda_gcc, conda_go, has_conda
from harness.guests.cache import cache_directory
from .builds import CLANG, SOURCES, record
from .consumers import calls_in
from .service import assert_improved, serve
from .test_ratios import share

needs_conda = pytest.mark.skipif(not has_conda(), reason="micromamba is not installed")
every_gcc = pytest.mark.parametrize("version", [12, pytest.param(16, marks=needs_conda)])


def gcc_of(version):
    return "gcc" if version == 12 else conda_gcc(version)


def flags_for(tools, binary, compiler, *options):
    result = tools.brprof("optimize", binary, "--with=compiler", "-o", "the profile", *options,
                          "-i", tools.profile_path)
    assert f"these flags for {compiler}" in result.stderr
    assert "no usable source" not in result.stderr
    return shlex.split(result.stdout)


def assert_compiler_gains(tools, name, *command, env=None):
    tools.check(*command, "-o", "plain", env=env)
    serve(tools, "./plain", tools.profile_path)
    flags = flags_for(tools, "plain", name)
    assert flags_for(tools, "plain", name) == flags
    assert not tools.check(*(word for word in command if word not in flags), *flags, "-o", "fast",
                           env=env).stderr
    assert_improved(tools, "plain", "fast")


@pytest.mark.parametrize("probes", [(), ("-fpseudo-probe-for-profiling",)])
def test_clang_takes_fewer_branches(tools, probes):
    assert_compiler_gains(tools, "clang", *CLANG, "-O2", *probes, SOURCES / "server.c")


@every_gcc
def test_gcc_takes_fewer_branches(tools, version):
    assert_compiler_gains(tools, "gcc", gcc_of(version), "-O2", "-g", SOURCES / "server.c")


def test_rustc_takes_fewer_branches(tools):
    assert_compiler_gains(tools, "rustc", "/usr/bin/rustc", "-O", "-Cdebuginfo=1",
                          "-Zdebug-info-for-profiling", SOURCES / "server.rs",
                          env={"RUSTC_BOOTSTRAP": "1"})


@pytest.mark.parametrize("packing", [(), ("-gsplit-dwarf", "-Wl,--compress-debug-sections=zstd")],
                         ids=str)
def test_compiler_is_the_one_whose_code_ran(tools, packing):
    tools.check(*CLANG, "-c", tools.write("idle.c", "int idle(void) { return 1; }\n"))
    tools.check("gcc", "-O2", "-g", *packing, SOURCES / "server.c", "idle.o", "-o", "mixed")
    serve(tools, "./mixed", tools.profile_path)
    assert f"-fauto-profile={tools.directory}/the profile" in flags_for(tools, "mixed", "gcc")
    assert "so go cannot use its profile" in tools.try_brprof(
        "optimize", "mixed", "--with=go", "-o", "other", "-i", tools.profile_path).complaint()


def gcc_calls(tools, gcc, flags, source):
    return calls_in(tools.check(gcc, "-O2", *flags, "-c", source,
                                "-fdump-ipa-afdo=/dev/stdout").stdout)


@needs_conda
def test_gcc_16_tells_the_statements_of_one_line_apart(tools):
    source = (SOURCES / "ratios.c").read_text()
    one_line = tools.write("ratios.c",
                           re.sub(r"\n\t\t(low\(\);)\n\t(else)\n\t\t", r" \1 \2 ", source))
    assert "low(); else high();" in one_line.read_text()
    tools.check(conda_gcc(16), "-O2", "-g", f"-I{SOURCES}", SOURCES / "main.c", one_line,
                "-o", "app")
    record(tools, tools.directory / "app")
    calls = gcc_calls(tools, conda_gcc(16), [f"-I{SOURCES}", *flags_for(tools, "app", "gcc")],
                      one_line)
    assert share(calls, "low", "high") == 0.45
    assert share(calls, "rare", "often") == 0.3


@needs_conda
def test_gcc_16_knows_the_odds_of_a_switch_whose_cases_do_not_all_run(tools):
    source = SOURCES / "cases.c"
    tools.check(conda_gcc(16), "-O2", "-g", SOURCES / "main.c", source, "-o", "app")
    record(tools, tools.directory / "app")
    dump = tools.check(conda_gcc(16), "-O2", *flags_for(tools, "app", "gcc"), "-c", source,
                       "-fdump-ipa-afdo=/dev/stdout").stdout
    odds = {int(case): float(percent) / 100
            for case, percent in re.findall(r"case (\d): \S+ \[([\d.]+)%\]", dump)}
    assert odds[0] == pytest.approx(0.75, abs=0.05)
    assert [odds[case] for case in range(2, 6)] == [0] * 4


@needs_conda
def test_profile_can_be_written_for_a_newer_gcc(tools):
    tools.check("gcc", "-O2", "-g", SOURCES / "main.c", SOURCES / "ratios.c", "-o", "app")
    record(tools, tools.directory / "app")
    flags = flags_for(tools, "app", "gcc", "--gcc-version=16")
    calls = gcc_calls(tools, conda_gcc(16), flags, SOURCES / "ratios.c")
    assert share(calls, "low", "high") == 0.45


@every_gcc
def test_gccs_lambdas_and_coroutines_get_their_counts(tools, version):
    gcc, source = gcc_of(version), SOURCES / "closures.cc"
    tools.check(gcc, "-std=c++20", "-O2", "-g", source, "-lstdc++", "-o", "app")
    record(tools, tools.directory / "app")
    calls = gcc_calls(tools, gcc, ["-std=c++20", *flags_for(tools, "app", "gcc")], source)
    for kind, ratio in ("apart", 0.1), ("inlined", 0.3), ("coroutine", 0.7):
        assert share(calls, f"{kind}_first", f"{kind}_second") == ratio, kind


@needs_conda
def test_go_gets_the_recorded_calls_and_devirtualizes_the_usual_one(tools):
    prefix = conda_go().parent.parent
    env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "GOTOOLCHAIN": "local", "GOFLAGS": "",
           "GOCACHE": str(cache_directory() / "go-build"), "CGO_ENABLED": "0"}
    tools.check("go", "build", "-ldflags=-s -w", "-o", "shapes", SOURCES / "shapes.go", env=env)
    tools.brprof("record", "--source=lookahead", "-F", 4999, "-o", tools.profile_path,
                 "--", "./shapes")
    assert "use --with go" in tools.try_brprof("optimize", "shapes", "-o", "fast",
                                               "-i", tools.profile_path).complaint()
    [flag] = flags_for(tools, "shapes", "go")
    profile = flag.removeprefix("-pgo=")

    [preprofile] = prefix.glob("go/pkg/tool/*/preprofile")
    edges = Counter({(caller, int(line), callee): int(count) for caller, callee, line, count in
                     re.findall(r"^(\S+)\n(\S+)\n(\d+) (\d+)$",
                                tools.check(preprofile, "-i", profile).stdout, re.M)})
    square, line = (("main.measure", 1, f"main.{kind}.area") for kind in ("(*square)", "line"))
    assert share(edges, square, line) == 7 / 8
    assert share(edges, ("main.main", 4, "main.next"), ("main.main", 5, "main.measure")) == 0.5

    # -pgo would build the runtime again; the compiler's own flag applies to this package alone.
    log = tools.check("go", "build", f"-gcflags=-m '-pgoprofile={profile}'", "-o", "fast",
                      SOURCES / "shapes.go", env=env).stderr
    assert re.search(r"PGO devirtualizing interface call s\.area to \(\*square\)\.area", log)
    assert tools.check("./fast").stderr == tools.check("./shapes").stderr
