/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The notation of the opcode tables. A form says how to decode one opcode, and what it does. */
#pragma once

#include "bpf/lookahead/x86/decode.h"

enum encoding {
	LEGACY = 1 << 0,
	VEX = 1 << 1,
	EVEX = 1 << 2,
	UP_TO_VEX = LEGACY | VEX,
	FROM_VEX = VEX | EVEX,
	ANY_ENCODING = LEGACY | VEX | EVEX,
};

/* Which part of an instruction holds a register's number. */
enum source {
	SOURCE_FIXED,
	SOURCE_REG,
	SOURCE_RM,
	SOURCE_VVVV, /* without VEX, the destination doubles as this operand */
	SOURCE_OPCODE,
};

enum bank {
	BANK_GENERAL,
	BANK_VECTOR,
	BANK_MASK,
	BANK_COMPARISON, /* a mask register with EVEX, and a vector register without */
};

/* An operand is a source and a detail: the slot if it is fixed, and otherwise the bank. */
#define OPERAND(source, detail) ((source) << 5 | (detail))
#define OPERAND_SOURCE(operand) ((operand) >> 5)
#define OPERAND_DETAIL(operand) ((operand)&31)

enum operand {
	NONE = OPERAND(SOURCE_FIXED, SLOT_NONE),
	RAX = OPERAND(SOURCE_FIXED, SLOT_RAX),
	RCX = OPERAND(SOURCE_FIXED, SLOT_RCX),
	RDX = OPERAND(SOURCE_FIXED, SLOT_RDX),
	IMM = OPERAND(SOURCE_FIXED, SLOT_IMMEDIATE),
	ADDRESS = OPERAND(SOURCE_FIXED, SLOT_ADDRESS),
	REG = OPERAND(SOURCE_REG, BANK_GENERAL),
	RM = OPERAND(SOURCE_RM, BANK_GENERAL),
	VVVV = OPERAND(SOURCE_VVVV, BANK_GENERAL),
	OPREG = OPERAND(SOURCE_OPCODE, BANK_GENERAL),
	XREG = OPERAND(SOURCE_REG, BANK_VECTOR),
	XRM = OPERAND(SOURCE_RM, BANK_VECTOR),
	XVVVV = OPERAND(SOURCE_VVVV, BANK_VECTOR),
	KREG = OPERAND(SOURCE_REG, BANK_MASK),
	KRM = OPERAND(SOURCE_RM, BANK_MASK),
	KVVVV = OPERAND(SOURCE_VVVV, BANK_MASK),
	CREG = OPERAND(SOURCE_REG, BANK_COMPARISON),
};

/* Rules for the size of an operand or an immediate; see `sizes` in decode.bpf.c. */
enum width {
	ABSENT, /* no immediate; as an rm_width, the same as the operation */
	BYTE,
	WORD,
	DWORD,
	QWORD,
	TBYTE,
	XMM,
	YMM,
	VECTOR, /* 16, 32 or 64 bytes */
	FULL,   /* 2, 4 or 8 bytes */
	HALF,
	CAPPED, /* as FULL, but at most 4 */
	WIDE,   /* 4 or 8 bytes */
	STACK,  /* 8 bytes; the 16-bit forms are unsupported */
	MASK,
	ONE, /* an immediate that takes no room, and is 1 */
	WIDTH_COUNT,
};

enum trait {
	MODRM = 1 << 0,
	LOADS = ACCESS_LOAD,
	STORES = ACCESS_STORE,
	BANKED = 1 << 3,  /* some operand is not a general register */
	CANCELS = 1 << 4, /* like xor x, x: equal sources give a result that is known */
	BIT_STRING = ACCESS_BIT_STRING,
	MEMORY_ONLY = 1 << 6,
	W_DOUBLES = 1 << 7, /* the W bit doubles the element size */
};

struct form {
	__u8 operation;
	__u8 encodings;
	__u8 destination;
	__u8 first;
	__u8 second;
	__u8 width;
	__u8 rm_width;
	__u8 immediate;
	__u8 variant;
	__u8 traits;
	__u8 implied_traits;
};

#define IS_RM(operand) (OPERAND_SOURCE(operand) == SOURCE_RM)
#define IN_MODRM(operand) (IS_RM(operand) || OPERAND_SOURCE(operand) == SOURCE_REG)
#define IS_BANKED(operand) (OPERAND_SOURCE(operand) && OPERAND_DETAIL(operand))

#define IMPLIED_TRAITS(operation, to, a, b)                                                        \
	((IN_MODRM(to) | IN_MODRM(a) | IN_MODRM(b)) * MODRM |                                      \
	 (IS_BANKED(to) | IS_BANKED(a) | IS_BANKED(b)) * BANKED |                                  \
	 ((operation) < OP_FORGET) * ((IS_RM(a) | IS_RM(b)) * LOADS | IS_RM(to) * STORES))

/* A form in the given encodings. Further fields may follow by name. */
#define FORM(in, name, to, a, b, size, ...)                                                        \
	{                                                                                          \
		.operation = OP_##name, .encodings = (in), .destination = (to), .first = (a),      \
		.second = (b), .width = (size),                                                    \
		.implied_traits = IMPLIED_TRAITS(OP_##name, to, a, b), __VA_ARGS__                 \
	}
#define PLAIN(...) FORM(LEGACY, __VA_ARGS__)

/* Sends the decoder on to the row of a group that a part of the ModRM byte picks. */
#define BY(part, group)                                                                            \
	{                                                                                          \
		.operation = OP_BY_##part, .variant = (group)                                      \
	}

/* The rows of a group that BY(MOD, ...) picks. */
enum {
	IN_MEMORY,
	IN_REGISTER,
};

enum mandatory_prefix {
	NP,
	P66,
	PF3,
	PF2,
	MANDATORY_PREFIX_COUNT,
};

enum opcode_map {
	MAP_0F = 1,
	MAP_0F38,
	MAP_0F3A,
	MAP_MASK, /* the opcodes of 0F that VEX gives to the mask registers */
	MAP_END,
};

/* One array holds all forms: the one-byte opcodes, then each map by prefix, then the groups. */
#define MAP_ROW(map, prefix, opcode)                                                               \
	(256 * (1 + ((map)-MAP_0F) * MANDATORY_PREFIX_COUNT + (prefix)) + (opcode))
#define GROUP_ROW(group, member) (MAP_ROW(MAP_END, NP, 0) + 8 * (group) + (member))
