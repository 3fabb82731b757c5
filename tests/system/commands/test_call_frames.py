# SPDX-License-Identifier: BSD-2-Clause
"""Every BPF program leaves two of the eight call frames that Linux 6.1 and 6.12 allow."""

import functools
import re
import subprocess

import pytest

from harness.paths import BUILD, CHECKOUT

pytestmark = pytest.mark.unprivileged

MAX_FRAMES = 6
INSTRUCTION_SIZE = 8

SYMBOL = re.compile(r"^(\w+) .{6}(.) (\S+)\t(\w+) (?:\.hidden )?(\S+)$", re.M)
INSTRUCTION = re.compile(r"^ *(\d+):\t((?:\w\w ){7}\w\w).*(?:\n\t+\w+: +R_BPF_\w+\t(\S+))?", re.M)


def objdump(*arguments):
    return subprocess.run(["llvm-objdump", *arguments], check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def deepest_chains(path):
    """For each program, the longest chain of functions that it can have on the stack.

    As in the kernel's check_max_stack_depth(), a function whose address is taken counts as called
    from there: that is how a callback of bpf_loop gets its frame.
    """
    symbols = SYMBOL.findall(objdump("--syms", path))
    in_text = {name: int(start, 16) for start, _, section, _, name in symbols if section == ".text"}
    # Static functions can share a name, so a function is known by its section and offset.
    functions = {(section, int(start, 16)): (name, int(size, 16))
                 for start, kind, section, size, name in symbols if kind == "F"}
    parts = re.split(r"Disassembly of section (\S+):", objdump("--disassemble", "--reloc", path))
    code = {section: INSTRUCTION.findall(text) for section, text in zip(parts[1::2], parts[2::2])}

    def callees(section, start, size):
        for number, encoding, symbol in code[section]:
            offset = int(number) * INSTRUCTION_SIZE
            if not start <= offset < start + size:
                continue
            immediate = int.from_bytes(bytes.fromhex(encoding)[4:], "little", signed=True)
            if encoding.startswith("85 10"):  # a call of a BPF function, not of a helper
                yield (in_text[symbol] if symbol else offset) + (immediate + 1) * INSTRUCTION_SIZE
            elif symbol in in_text:
                yield in_text[symbol] + immediate

    @functools.cache
    def chain(section, start):
        name, size = functions[section, start]
        return [name, *max((chain(".text", callee) for callee in callees(section, start, size)),
                           key=len, default=[])]

    return {name: chain(*key) for key, (name, _) in functions.items() if key[0] != ".text"}


def test_calls_and_callbacks_take_a_frame_each(tmp_path):
    (tmp_path / "chain.c").write_text("""
        #include "bpf/common/verifier.h"
        static __noinline int leaf(void) { return bpf_get_prandom_u32(); }
        GLOBAL int shallow(void) { return bpf_get_prandom_u32(); }
        static long turn(__u32 index, void *context) { return leaf() & 1; }
        GLOBAL int loop(void) { return bpf_loop(2, turn, NULL, 0); }
        SEC("raw_tp") int program(void *context) { return shallow() + loop(); }
    """)
    triplet = subprocess.check_output(["cc", "-dumpmachine"], text=True).strip()
    subprocess.run(["clang", "-target", "bpf", "-O2", f"-I{CHECKOUT}", "-idirafter",
                    f"/usr/include/{triplet}", "-c", "chain.c"], cwd=tmp_path, check=True)
    assert deepest_chains(tmp_path / "chain.o") == {"program": ["program", "loop", "turn", "leaf"]}


def test_no_program_takes_more_than_six_frames():
    # The sanitized build lies within the plain one, and shares its BPF object.
    build = BUILD.parent if BUILD.name == "sanitize" else BUILD
    chains = deepest_chains(build / "brprof.bpf.o")
    programs = re.findall(r"struct bpf_program \*(\w+);", (build / "brprof.skel.h").read_text())

    assert set(chains) == set(programs) and "replay" in chains
    assert [" > ".join(chain) for chain in chains.values() if len(chain) > MAX_FRAMES] == []
