/* SPDX-License-Identifier: BSD-2-Clause */
/* Makes instructions to test with, and asks Zydis what they are. It does not read the tables. */
#pragma once

#include <Zydis/Zydis.h>

#include "bpf/lookahead/x86/form.h"

/* What tells one instruction from another, short of its operands. */
struct pattern {
	enum encoding encoding;
	__u8 map;    /* 0 for the one-byte opcodes */
	__u8 prefix; /* enum mandatory_prefix */
	__u8 opcode;
	__u8 modrm;
};

/* Moves to the next pattern, and gives false after the last. Start from FIRST_PATTERN. */
bool next_pattern(struct pattern *pattern);
#define FIRST_PATTERN ((struct pattern){ .encoding = LEGACY })

/* With no optional prefix and no register beyond the ModRM byte's. `shape` holds W and L. */
void assemble_plainly(const struct pattern *pattern, __u32 shape, struct code *code);
#define SHAPE_COUNT 6

/* With every other field random. The result may be invalid, or another member of a group. */
void assemble_randomly(const struct pattern *pattern, struct code *code);

struct reference {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* Gives false if the instruction is invalid, or one that Zydis is known to get wrong. */
bool reference_decode(const struct code *code, struct reference *reference);

/* The bytes and their disassembly, valid until the next call. */
const char *reference_text(const struct code *code);

/* The interpreter's slot for a register, or SLOT_NONE if it has none. */
__u32 reference_slot(ZydisRegister name);

/* Converts the bits of EFLAGS to those of enum flag. */
__u32 reference_flags(__u64 eflags);
