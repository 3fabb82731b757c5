# SPDX-License-Identifier: BSD-2-Clause
"""Functions are named as binutils names them, however the file was linked or stripped."""

import itertools
import re
import shutil
from pathlib import Path

import pytest

from harness.names import (DAEMON_OPTIONS, PROGRAMS, Probe, build_library, build_work, called,
                           file_offset, functions, leaves, record, share, step)
from harness.waiting import wait_for
from harness.workloads import build_id, compile_c, output_of

LINKERS = ("bfd", "lld", "mold")
BUILD_IDS = {"0x0123456789abcdef": 8, "md5": 16, "sha1": 20, "none": 0}
KINDS = {"pie": ("-fPIE", "-pie"), "fixed": ("-no-pie",), "shared": ()}


def starts(program):
    return {addresses.start: name for name, addresses in functions(program).items()}


@pytest.mark.parametrize("linker", LINKERS)
def test_every_layout_and_build_id_gives_the_offsets_that_binutils_gives(tools, linker):
    host = build_work(tools.directory / "host", "-DDYNAMIC")
    identities = itertools.islice(itertools.cycle(BUILD_IDS), LINKERS.index(linker), None)
    built, commands = {}, []
    for kind, alignment in itertools.product(KINDS, (0x1000, 0x200000)):
        identity = next(identities)
        flags = (f"-fuse-ld={linker}", f"-Wl,-z,max-page-size={alignment},--build-id={identity}")
        path = tools.directory / f"{kind}_{alignment}"
        build = build_library if kind == "shared" else build_work
        built[build(path, *flags, *KINDS[kind])] = BUILD_IDS[identity]
        commands.append(f"{host} first={path}" if kind == "shared" else f"{path} spin=60")

    places = [stack["frames"][0] for stack in record(tools, "sh", "-c", ";".join(commands))
              .all("stacks")]
    for path, id_size in built.items():
        offsets = file_offset(path)
        expected = {offsets[address] for address in functions(path)[path.name]}
        own = [place for place in places if place.get("file") == str(path)]
        assert any(place.get("symbol") == path.name for place in own)
        for place in own:
            assert (place.get("symbol") == path.name) == (int(place["offset"], 16) in expected)
            assert place.get("build_id") == (build_id(path) if id_size else None)
            assert len(place.get("build_id", "")) == 2 * id_size


def test_two_bolt_outputs_of_one_input_keep_their_own_names(tools):
    original = build_work(tools.directory / "input", "-Wl,-q", "-no-pie", function="busy")
    orders = {"one": "busy\nstep_fork/1\n", "two": "step_fork/1\nstep_huge/1\nbusy\n"}
    for name, order in orders.items():
        tools.check("llvm-bolt-19", original, "-o", name, "--lite=0", "--reorder-functions=user",
                    "--function-order", tools.write(f"{name}.order", order))
    one, two = (tools.directory / name for name in orders)
    assert build_id(one) == build_id(two)
    assert functions(one)["busy"] != functions(two)["busy"]

    profile = record(tools, "sh", "-c", "./one spin=200 & ./two spin=200; wait")
    assert all(share("busy", *called(profile, name)) > 0.9 for name in orders)

    for name in orders:
        (tools.directory / f"{name}.symbols").mkdir()
        tools.check("objcopy", "--only-keep-debug", name, f"{name}.symbols/debug")
        shutil.copy(tools.directory / name, tools.directory / f"{name}.symbols")
    # strip would move BOLT's segments.
    tools.write("bare", one.read_bytes().replace(b"busy\0", b"\0usy\0")).chmod(0o755)
    unnamed = leaves(*record(tools, "./bare", "spin=100").processes)
    assert "busy" not in unnamed
    (tools.directory / "bare").unlink()
    assert leaves(*tools.export("--symbols", "two.symbols").processes) == unnamed
    assert share("busy", *tools.export("--symbols", "one.symbols").processes) > 0.9


@pytest.mark.parametrize("flags", [
    ("-fuse-ld=bfd",), ("-fuse-ld=bfd", "-Wl,-z,ibtplt"), ("-fuse-ld=bfd", "-Wl,-z,now"),
    ("-fuse-ld=lld",), ("-fuse-ld=mold",),
], ids=" ".join)
def test_plt_stub_is_named_after_the_function_that_the_source_calls(tools, flags):
    callees = ("getpid", "getppid", "getuid", "sync")
    source = tools.write("calls.c", "#include <unistd.h>\nint main(void) { %s }" %
                         " ".join(f"{callee}();" for callee in callees))
    program = compile_c(source, tools.directory / "calls", *flags)
    listing = output_of("objdump", "--disassemble=main", program)
    stubs = [int(target, 16) for target in re.findall(r"call +(\w+)", listing)]
    names = Probe(tools, program, stubs).names()
    assert [names[stub] for stub in stubs] == [f"{callee}@plt" for callee in callees]


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_code_with_no_symbol_is_named_by_the_start_of_its_function(tools, linking):
    program = build_work(tools.directory / "whole", "-fPIE", linking)
    tools.check("strip", program, "-o", "bare")
    offsets = file_offset(program)
    expected = {addresses[-1]: f"bare@{offsets[addresses.start]:#x}"
                for name, addresses in functions(program).items() if name.startswith("step_")}
    assert len(expected) > 10
    assert Probe(tools, tools.directory / "bare", expected).names() == expected


def test_inner_function_and_one_without_a_size_are_named(tools):
    source = tools.write("nested.s", """
        .globl main
        .type main, @function; .type inner, @function
        main: nop; inner: nop; .size inner, 1; ret; .size main, 3
        sizeless: .cfi_startproc; nop; ret; .cfi_endproc
        nop
        .section .note.GNU-stack, "", @progbits
    """)
    program = compile_c(source, tools.directory / "nested")
    start = functions(program)["main"].start
    names = Probe(tools, program, range(start, start + 6)).names()
    assert [names[start + i] for i in range(6)] == ["main", "inner", "main", "sizeless", "sizeless",
                                                    None]


@pytest.mark.parametrize("place", ["busy.debug", ".debug/busy.debug"])
@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_debuglink_leads_to_the_debug_file_and_to_no_other(tools, place, identity):
    (tools.directory / ".debug").mkdir()
    for name in "other", "busy":
        build_work(tools.directory / name, f"-Wl,--build-id={identity}")
        tools.check("objcopy", "--only-keep-debug", name, f"{name}.kept")
    shutil.copy(tools.directory / "busy.kept", tools.directory / place)
    tools.check("objcopy", "--strip-all", f"--add-gnu-debuglink={place}", "busy")
    assert share("busy", *record(tools, "./busy", "spin=100").processes) > 0.9

    shutil.copy(tools.directory / "other.kept", tools.directory / place)
    [(name, _)] = leaves(*record(tools, "./busy", "spin=100").processes).most_common(1)
    assert name.startswith("busy@0x")


def test_debians_debug_package_names_the_c_librarys_inner_functions(tools):
    libc = Path(output_of("cc", "-print-file-name=libc.so.6").strip()).resolve()
    identity = build_id(libc)
    debug = Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    expected = {functions(debug)[name][5]: name for name in ("_int_malloc", "_int_free")}
    assert Probe(tools, libc, expected).names() == expected


def test_mini_debug_info_names_a_stripped_file(tools):
    program = build_work(tools.directory / "busy")
    expected = starts(program)
    tools.check("sh", "-ec", """objcopy --only-keep-debug busy mini; strip -g mini; xz mini
                                strip busy; objcopy --add-section .gnu_debugdata=mini.xz busy""")
    assert Probe(tools, program, expected).names() == expected


def test_cpp_and_rust_names_are_demangled_and_keep_their_linkage_names(tools):
    expected = {
        "_ZN6shapes3Box4growEid": "shapes::Box::grow(int, double)",
        "_ZN6shapes3Box4growEid.cold": "shapes::Box::grow(int, double) [clone .cold]",
        "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
        "_RNvNtCs1234_7mycrate5inner4work": "mycrate::inner::work",
        "_Znonsense": "_Znonsense",
    }
    # Each level repeats the one before it twice.
    bomb = "_Z1f1AIiiE" + "".join(f"S_IS{level}_S{level}_E"
                                  for level in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    expected[bomb] = bomb
    source = tools.write("mangled.c", "int main(void) {}" + "".join(
        f'void f{i}(void) __asm__("{name}"); void f{i}(void) {{}}'
        for i, name in enumerate(expected)))
    program = compile_c(source, tools.directory / "mangled")
    where = functions(program)
    places = Probe(tools, program, (where[name].start for name in expected)).places()
    for mangled, name in expected.items():
        place = places[where[mangled].start]
        assert (place["symbol"], place.get("linkage_name", name)) == (name, mangled)
    assert "mycrate::inner::work" in tools.brprof("report", "-i", tools.profile_path).stdout


@pytest.mark.parametrize("loaded", ["before", "during"])
def test_bpf_program_is_named_as_kallsyms_names_it(tools, daemon, loaded):
    program = compile_c(PROGRAMS / "run_bpf.c", tools.directory / "run_bpf", "-lbpf")
    process = tools.start("sh", "-c", f"echo ready; read _; exec {program} wait")
    if loaded == "before":
        step(process, "loaded")
    daemon.start("--pid", process.pid, *DAEMON_OPTIONS)
    if loaded == "during":
        daemon.profile()
        step(process, "loaded")
    step(process, "ran")
    name = re.findall(r"bpf_prog_\w+_churn", Path("/proc/kallsyms").read_text())[0]
    wait_for(lambda: daemon.profile().samples_in(name) > 30, f"samples in {name}")
