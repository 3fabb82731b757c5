/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Everything that comes before an instruction's ModRM byte. */
#pragma once

#include "bpf/lookahead/x86/form.h"

enum prefix {
	PREFIX_OPERAND_SIZE = 1 << 0,
	PREFIX_ADDRESS_SIZE = 1 << 1,
	PREFIX_REPEAT = 1 << 2,
	PREFIX_REPEAT_UNEQUAL = 1 << 3,
	PREFIX_FS = 1 << 4,
	PREFIX_GS = 1 << 5,
	PREFIX_FLAT_SEGMENT = 1 << 6,
	PREFIX_LOCK = 1 << 7,
};

enum rex {
	REX_B = 1 << 0,
	REX_X = 1 << 1,
	REX_R = 1 << 2,
	REX_W = 1 << 3,
	REX_PRESENT = 0x40,
};

struct decoder {
	__u8 position; /* the offset of the next byte to read */
	__u8 prefixes;
	__u8 rex; /* VEX and EVEX put their bits here too */
	__u8 encoding;
	__u8 opcode;
	__u8 modrm;
	__u8 vvvv;
	__u8 vector_length; /* log2, in units of 16 bytes */
	/* The remaining fields are set only by an EVEX prefix. */
	__u8 high_reg; /* 16 or 0, to add to the number of ModRM's reg */
	__u8 write_mask;
	bool zeroing;
	bool broadcast;
};

TABLE __u8 legacy_prefixes[256] = {
	[0x26] = PREFIX_FLAT_SEGMENT,   [0x2e] = PREFIX_FLAT_SEGMENT, [0x36] = PREFIX_FLAT_SEGMENT,
	[0x3e] = PREFIX_FLAT_SEGMENT,   [0x64] = PREFIX_FS,           [0x65] = PREFIX_GS,
	[0x66] = PREFIX_OPERAND_SIZE,   [0x67] = PREFIX_ADDRESS_SIZE, [0xf0] = PREFIX_LOCK,
	[0xf2] = PREFIX_REPEAT_UNEQUAL, [0xf3] = PREFIX_REPEAT,
};

/* A position past the longest instruction wraps; the decoder then rejects the length. */
INLINE const __u8 *code_at(const struct code *code, __u32 position)
{
	return &code->bytes[wrap(position, INSTRUCTION_MAX_LENGTH + 1)];
}

INLINE __u8 next_byte(const struct code *code, struct decoder *decoder)
{
	return *code_at(code, decoder->position++);
}

/* Reads the legacy prefixes. Returns 0 if they contradict each other. */
int lookahead_read_prefixes(const struct code *code, struct decoder *decoder);

/* Reads on from the escape byte in decoder->opcode. Returns the real opcode's row, or -1. */
int lookahead_read_escape(const struct code *code, struct decoder *decoder);
