# SPDX-License-Identifier: BSD-2-Clause
"""Instructions and their targets agree with objdump, also where Capstone does not know them."""

import re

import pytest

from harness.recording import Context
from harness.workloads import file_offsets, output_of
from .subjects import BASE, annotation, instructions, link, running, save

FUNCTION = """
.globl subject
.type subject, @function
subject:
{}
.size subject, . - subject
"""

# Each instruction with the type of branch that the architecture's manual gives it.
MACHINES = {
    "x86_64": [
        ("1: endbr64", None), ("vpternlogd $0xde, 0x40(%rdi,%rax), %ymm18, %ymm20", None),
        ("kmovd %k1, %eax", None), ("jrcxz 1b", "conditional"), ("rdsspq %rax", None),
        ("gf2p8affineqb $1, 8(%rip), %xmm1", None), ("loop 1b", "conditional"),
        ("notrack jmp *%rax", "indirect_jump"), (".byte 0xf2\njmp 1b", "jump"), ("call 1b", "call"),
        ("call *8(%rax)", "indirect_call"), ("vzeroupper", None), ("syscall", "syscall"),
        ("ret $8", "return"), ("tilezero %tmm0", None), ("js 1b", "conditional"),
    ],
    "aarch64": [
        (".arch armv8.5-a+sve\n1: paciasp", None), ("cbz x0, 2f", "conditional"),
        ("tbnz w1, 3, 1b", "conditional"), ("b.ne 1b", "conditional"), ("ptrue p0.b", None),
        ("ldadd x0, x1, [x2]", None), ("bl 1b", "call"), ("blr x3", "indirect_call"),
        ("blraa x3, x4", "indirect_call"), ("2: br x16", "indirect_jump"), ("b 2b", "jump"),
        ("svc 0", "syscall"), ("retaa", "return"), ("ret", "return"),
    ],
    "powerpc64le": [
        ("1: addi 3, 3, 1", None), ("paddi 3, 4, 100000, 0", None), ("beq 2f", "conditional"),
        ("bdnz 1b", "conditional"), ("bnelr", "conditional_return"), ("bl 1b", "call"),
        ("bctrl", "indirect_call"), ("2: bctr", "indirect_jump"), ("b 2b", "jump"),
        ("setbc 3, 2", None), ("sc", "syscall"), ("blr", "return"),
    ],
}
MACHINES["powerpc64"] = MACHINES["powerpc64le"]


def disassembled(tools, program, *options):
    recording = running(program)
    recording.sample([], [Context.USER, BASE + file_offsets(program, "subject").start])
    return instructions(annotation(tools, save(tools, recording), "subject", *options))


def by_objdump(program, *command):
    """The offset of each instruction, and that of its target if it has one."""
    listing = output_of(*command, "--no-show-raw-insn", "--disassemble", program)
    lines = [(int(address, 16), text) for address, text in
             re.findall(r"^ *([0-9a-f]+):\s+(.*)", listing, re.M)]
    shift = file_offsets(program, "subject").start - lines[0][0]
    targets = [re.fullmatch(r"(?!.*# ).*\s(?:0x)?([0-9a-f]+) <[^>]*>", text) for _, text in lines]
    return {address + shift: target and int(target[1], 16) + shift
            for (address, _), target in zip(lines, targets)}


def targets_of(listed):
    return {at: int(each["target"], 16) if "target" in each else None
            for at, each in listed.items()}


@pytest.mark.parametrize("machine", MACHINES)
def test_branches_are_found_among_instructions_that_capstone_lacks(tools, machine):
    code, types = zip(*MACHINES[machine])
    source = tools.write("subject.s", FUNCTION.format("\n".join(code)))
    power = ["-mcpu=pwr10", "-mabi=elfv2"] if "power" in machine else []
    program = link(source, tools.directory / "subject", f"--target={machine}-linux-gnu",
                   "-fuse-ld=lld", "-w", *power, compiler="clang")

    listed = disassembled(tools, program)
    assert [each.get("type") for each in listed.values()] == list(types)
    assert targets_of(listed) == by_objdump(program, "llvm-objdump",
                                            *["--mcpu=pwr10"] * bool(power))
    assert any("undecoded" not in each for each in listed.values())


@pytest.mark.skipif("x86_64" not in output_of("cc", "-dumpmachine"), reason="it is about x86-64")
def test_all_of_a_static_c_library_is_split_as_objdump_splits_it(tools):
    tools.check("cc", "-static", "-x", "c", "-", "-o", "whole", stdin=b"int main() {}")
    tools.check("objcopy", "-O", "binary", "-j", ".text", "whole", "text")
    source = tools.write("subject.s", FUNCTION.format(f'.incbin "{tools.directory}/text"'))
    program = link(source, tools.directory / "subject")

    listed = disassembled(tools, program)
    assert len(listed) > 50_000
    expected = by_objdump(program, "objdump", "-z")
    assert listed.keys() == expected.keys()
    assert {at for at, target in targets_of(listed).items()
            if expected[at] not in (target, None)} == set()


def test_data_among_the_code_hides_no_instruction_that_ran(tools):
    source = tools.write("subject.s", FUNCTION.format("nop\n.byte 0x48, 0xb8\nxor %eax, %eax\nret"))
    program = link(source, tools.directory / "subject")
    start = file_offsets(program, "subject").start
    recording = running(program)
    recording.sample([], [Context.USER, BASE + start + 3])
    profile = save(tools, recording)

    listed = instructions(annotation(tools, profile, "subject"))
    assert (listed[start + 3]["text"], listed[start + 3]["samples"]) == ("xor eax, eax", 1)
    assert listed[start + 1]["undecoded"] and sum(each["size"] for each in listed.values()) == 6
    assert "xorl %eax, %eax" in tools.brprof("annotate", "--att", "-i", profile).stdout
