# SPDX-License-Identifier: BSD-2-Clause
"""`brprof optimize` with BOLT."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness.waiting import wait_for
from .builds import LLVM, SOURCES
from .service import MEASURED_REQUESTS, assert_improved, measure, serve

GCC = ("gcc", "-O2", "-g", "-Wl,--build-id,--emit-relocs")


@pytest.fixture(scope="module")
def recorded(module_tools):
    shutil.copy(SOURCES / "server.c", module_tools.directory)
    module_tools.check(*GCC, "server.c", "-o", "server")
    serve(module_tools, "./server", "server.brprof")
    return module_tools.directory


@pytest.fixture
def site(tools, recorded):
    """The test's own directory, with the server's source, binary and profile."""
    for name in "server.c", "server", "server.brprof":
        shutil.copy(recorded / name, tools.directory)
    (tools.directory / "tmp").mkdir()
    return tools.directory


def try_optimize(tools, *arguments, profile="server.brprof", path=os.environ["PATH"]):
    result = tools.try_brprof("optimize", *arguments, "-i", profile,
                              env={"PATH": path, "TMPDIR": str(tools.directory / "tmp")})
    assert not list((tools.directory / "tmp").iterdir())
    return result


def optimize(tools, *arguments, **options):
    result = try_optimize(tools, *arguments, **options)
    assert result.status == 0, result.stderr
    return result


def refusal(tools, *arguments, **options):
    result = try_optimize(tools, *arguments, "-o", "refused", **options)
    assert result.status == 1, result.stderr
    assert not (tools.directory / "refused").exists()
    return result.stderr.splitlines()[-1]


def test_one_command_saves_the_taken_branches_that_it_expects(tools, site):
    (site / "server").chmod(0o4750)
    original = (site / "server").read_bytes()
    result = optimize(tools, "server", "-o", "fast")
    assert (site / "server").read_bytes() == original
    assert (site / "fast").stat().st_mode & 0o7777 == 0o750
    assert re.search(r"running \S*perf2bolt.*\n.*running \S*llvm-bolt.* -reorder-functions",
                     result.stderr)

    (taken, output), (fewer, same) = measure(tools, "server"), measure(tools, "fast")
    assert same == output
    returns = MEASURED_REQUESTS + sum(map(int, output.split()[1:4]))
    expected = float(re.fullmatch(r"Wrote fast\. BOLT expects (.*)% fewer taken branches\.\n",
                                  result.stdout)[1])
    assert expected > 4
    assert expected == pytest.approx(100 * (taken - fewer) / (taken + returns), abs=2)

    first = (site / "fast").read_bytes()
    optimize(tools, "server", "-o", "fast")
    assert (site / "fast").read_bytes() == first


def files_in(tools, binary):
    """The files that the DWARF gives for functions' declarations, calls and first instructions."""
    dump = tools.check(LLVM / "llvm-dwarfdump", binary).stdout
    entries = re.findall(r"^(\w+) [tT] (?:main|handle|helper)$", tools.check("nm", binary).stdout,
                         re.M)
    lines = tools.check(LLVM / "llvm-addr2line", "-f", "-e", binary, *entries).stdout.split()
    declared = re.findall(r'DW_AT_\w+_file\t\("?(.*?)"?\)', dump)
    return ([os.path.normpath(path) for path in declared],
            {function: os.path.normpath(place.split(":")[0])
             for function, place in zip(lines[::2], lines[1::2])})


@pytest.mark.parametrize("version, source, flags", [
    (19, "server.c", ()), (22, "server.c", ()), (22, "src/server.c", ("-include", "helper.h"))])
def test_gccs_dwarf_5_keeps_its_file_names(tools, site, version, source, flags):
    (site / "src").mkdir()
    shutil.copy(site / "server.c", site / "src")
    tools.write("helper.h", "int helper(int x) { return x + 1; }\n")
    tools.check(*GCC, "-gdwarf-5", *flags, source, "-o", "built")
    optimize(tools, "built", "--ran", "server", "-o", "fast",
             path=f"/usr/lib/llvm-{version}/bin")
    declared, functions = files_in(tools, "built")
    assert functions["handle"] == str(site / source) and "/usr/include/stdlib.h" in declared
    assert files_in(tools, "fast") == (declared, functions)


def test_debug_information_that_bolt_cannot_keep_is_left_out_with_the_reason(tools, site):
    tools.check("objcopy", "--compress-debug-sections", "server", "packed")
    assert "no debug information: BOLT cannot update it while it is compressed" in optimize(
        tools, "packed", "-o", "fast").stderr
    assert ".debug_line" not in tools.check("readelf", "-SW", "fast").stdout


def test_output_does_not_lead_a_debugger_to_its_inputs_lines(tools, site):
    tools.check("objcopy", "--only-keep-debug", "server", "server.debug")
    tools.check("objcopy", "--strip-debug", "--add-gnu-debuglink=server.debug", "server", "linked")
    assert "no debug information" in optimize(tools, "linked", "-o", "fast").stderr
    sources = {name: tools.run("gdb", "-batch", "-ex", "info sources", name).stdout
               for name in ("linked", "fast")}
    assert "server.c" in sources["linked"] and "server.c" not in sources["fast"]
    assert_improved(tools, "server", "fast")


def test_second_round_starts_from_either_file(tools, site):
    optimize(tools, "server", "-o", "first")
    tools.check(LLVM / "llvm-strip", "first", "-o", "deployed")
    serve(tools, "./deployed", "second.brprof")
    assert "a BOLT output of it ran" in refusal(tools, "server", profile="second.brprof")

    optimize(tools, "first", "-o", "by-output", profile="second.brprof")
    optimize(tools, "server", "--ran", "first", "-o", "by-both", profile="second.brprof")
    optimize(tools, "server", "--symbols", "first", "-o", "by-search", profile="second.brprof")
    assert_improved(tools, "server", "by-output")
    assert len({(site / name).read_bytes() for name in ("by-output", "by-both", "by-search")}) == 1

    optimize(tools, "server", "-o", "first", profile="second.brprof")
    (site / "server").unlink()
    assert "give that as BINARY" in refusal(tools, "by-output", profile="second.brprof")


@pytest.mark.parametrize("dwarf", ["-g0", "-gdwarf-5"])
def test_odd_names_stay_text_in_both_rounds(tools, site, dwarf):
    name = "./-@a b,$(touch planted)'"
    tools.check(*GCC, dwarf, "server.c", "-o", name)
    optimize(tools, name, "--ran", "server", "-o", "./-o ut")
    log = optimize(tools, "./-o ut", "--ran", "server", "-o", "again").stderr
    assert f"starting again from {site / name}" in log
    assert not (site / "planted").exists()


def test_yesterdays_profile_is_carried_over_to_todays_build(tools, site):
    (site / "today").mkdir()
    tools.write("today/server.c", (site / "server.c").read_text().replace(
        "\t\tserve(0);", "\t\tserve(0);\n\t\tif (served[3] == 1)\n\t\t\tserve(3);"))
    tools.check(*GCC, "today/server.c", "-o", "today/server")
    assert "--ran" in refusal(tools, "today/server")

    log = optimize(tools, "today/server", "--ran", "server", "-o", "fast").stderr
    assert "--infer-stale-profile" in log
    matched, changed, gone = map(float, re.search(
        r"([\d.]+)% of the profile matched .*; ([\d.]+)% lies .* ([\d.]+)% in", log).groups())
    assert matched > 50 and 50 < changed < 90 and gone == 0
    assert_improved(tools, "today/server", "fast")


def test_profile_of_another_program_is_not_carried_over(tools, site):
    tools.check(*GCC, SOURCES / "main.c", SOURCES / "ratios.c", "-o", "other")
    assert "no build of the same program" in refusal(tools, "other", "--ran", "server")


def test_stripped_binary_without_relocations_has_its_blocks_reordered(tools, site):
    tools.check("gcc", "-O2", "-g", "-Wl,--build-id", "server.c", "-o", "whole")
    tools.check("strip", "whole", "-o", "stripped")
    tools.check("objcopy", "--only-keep-debug", "whole", "whole.debug")
    serve(tools, "./stripped", "stripped.brprof")
    assert "it is stripped" in refusal(tools, "stripped", profile="stripped.brprof")

    for symbols in "whole", "whole.debug":
        log = optimize(tools, "stripped", "--symbols", symbols, "-o", "fast",
                       profile="stripped.brprof").stderr
        assert "-Wl,--emit-relocs" in log and "-reorder-functions" not in log
        assert_improved(tools, "whole", "fast")


def test_missing_bolt_is_named_with_its_package(tools, site):
    hide = 'for bin in /usr/lib/llvm-*/bin; do mount -t tmpfs none $bin; done; PATH=/none exec "$@"'
    for tool, words in (("bolt", "llvm-bolt; install it (Debian's package is bolt-22)"),
                        ("clang", "llvm-profgen; install it (Debian's package is llvm-19)")):
        result = tools.run("unshare", "--mount", "sh", "-ec", hide, "-", tools.brprof_path,
                           "optimize", "server", "--with", tool, "-o", "out", "-i", "server.brprof")
        assert result.status == 1 and words in result.stderr
    assert not (site / "out").exists()


def stand_in_for_bolt(tools, script):
    """Gives a PATH whose llvm-bolt is this script, beside the real perf2bolt."""
    (tools.directory / "bin").mkdir()
    (tools.directory / "bin/perf2bolt").symlink_to(LLVM / "perf2bolt")
    tools.write("bin/llvm-bolt", f"#!/bin/sh\n{script}\n").chmod(0o755)
    return f"{tools.directory}/bin:{os.environ['PATH']}"


def test_bolts_own_complaint_is_passed_on(tools, site):
    path = stand_in_for_bolt(tools, r"printf 'one\nBOLT-ERROR: bad \033[2J\nlast\n'; : >$3; exit 1")
    assert refusal(tools, "server", path=path).endswith(r"BOLT-ERROR: bad \x1b[2J")


def test_interrupted_run_ends_bolt_and_leaves_nothing(tools, site):
    path = stand_in_for_bolt(tools, f"echo $$ >{site}/pid.new; mv {site}/pid.new {site}/pid; "
                                    "exec sleep 600")
    running = tools.start(tools.brprof_path, "optimize", "server", "-o", "fast", "-i",
                          "server.brprof", env={"PATH": path, "TMPDIR": str(site / "tmp")})
    wait_for((site / "pid").exists, "BOLT to start")
    assert running.stop().status == -signal.SIGTERM
    assert not Path("/proc", (site / "pid").read_text().strip()).exists()
    assert not list((site / "tmp").iterdir()) and not (site / "fast").exists()


def test_only_an_earlier_result_is_replaced(tools, site):
    shutil.copy(site / "server", site / "copy")
    os.link(site / "server", site / "link")
    for name in "server", "link", "server.brprof":
        assert "would replace" in try_optimize(tools, "server", "-o", name).complaint(2)
    tools.brprof("export", "server.brprof", "-o", "page.html")
    for name in "server.c", "copy", "page.html":
        for tool in "bolt", "gcc":
            assert "will not replace" in try_optimize(tools, "server", "--with", tool,
                                                      "-o", name).complaint()
    for _ in range(2):
        optimize(tools, "server", "--with", "gcc", "-o", "server.afdo")
    assert "standard output" in try_optimize(tools, "server", "-o", "-").complaint(2)
    assert "give -o" in try_optimize(tools, "server").complaint(2)
    assert "give the binary" in try_optimize(tools, "-o", "fast").complaint(2)


@pytest.mark.parametrize("version", [19, 22])
def test_function_that_bolt_cannot_move_is_left_alone_and_counted(tools, site, version):
    tools.check(*GCC, "-fpie", "-pie", SOURCES / "computed_goto.c", "-o", "threaded")
    serve(tools, "./threaded", "threaded.brprof")
    result = optimize(tools, "threaded", "-o", "fast", profile="threaded.brprof",
                      path=f"/usr/lib/llvm-{version}/bin")
    assert re.search(r"(99|100)% of the taken branches are in functions that BOLT", result.stderr)
    assert re.search(r"expects (no|0\.\d%) fewer", result.stdout)
    assert tools.check("./fast", 1000).stdout == tools.check("./threaded", 1000).stdout
