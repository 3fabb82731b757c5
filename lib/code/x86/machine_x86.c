/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/code/machines.h"

enum opcode_map {
	MAP_0F = 1,
	MAP_0F38,
	MAP_0F3A,
};

static bool is_prefix(uint8_t byte)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
					  0x66, 0x67, 0xf0, 0xf2, 0xf3 };

	return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

/* Skips the prefixes and escape bytes, and gives the opcode map; 0 is the one-byte map. */
static int take_map(struct cursor *code, bool *vector)
{
	uint8_t first = take_u8(code);

	while (is_prefix(first))
		first = take_u8(code);

	*vector = first != 0x0f;
	switch (first) {
	case 0xc5:
		take_u8(code);
		return MAP_0F;
	case 0xc4:
	case 0x62: {
		const uint8_t *fields = take_bytes(code, first == 0xc4 ? 2 : 3);

		return fields ? *fields & 7 : 0;
	}
	case 0x0f:
		if (code->left && (*code->next == 0x38 || *code->next == 0x3a))
			return take_u8(code) == 0x38 ? MAP_0F38 : MAP_0F3A;
		return MAP_0F;
	default:
		return 0;
	}
}

static void take_operands(struct cursor *code)
{
	uint8_t modrm = take_u8(code), mode = modrm >> 6, base = modrm & 7;

	if (mode == 3)
		return;
	if (base == 4)
		base = take_u8(code) & 7;
	take_bytes(code, mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static bool has_immediate(int map, uint8_t opcode)
{
	static const uint8_t in_0f[] = { 0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6 };

	return map == MAP_0F3A || (map == MAP_0F && memchr(in_0f, opcode, sizeof(in_0f)));
}

/*
 * Capstone 4 lacks much of AVX-512 and all that came later. Those instructions have one regular
 * form, so their length is known, and what follows them need not be lost.
 */
static size_t regular_size(struct cursor code, bool *vector)
{
	const uint8_t vzeroupper = 0x77;
	size_t before = code.left;
	int map = take_map(&code, vector);
	uint8_t opcode = take_u8(&code);

	if (map != MAP_0F || opcode != vzeroupper)
		take_operands(&code);
	if (has_immediate(map, opcode))
		take_u8(&code);
	*vector &= map != 0;
	return map && !code.overrun && before - code.left <= MAX_INSTRUCTION_SIZE
		       ? before - code.left
		       : 1;
}

static bool in_group(const cs_insn *decoded, uint8_t group)
{
	return memchr(decoded->detail->groups, group, decoded->detail->groups_count);
}

static enum branch_type type_of(const cs_insn *decoded, bool direct)
{
	switch (decoded->id) {
	case X86_INS_JMP:
	case X86_INS_LJMP:
		return direct ? BRANCH_JUMP : BRANCH_INDIRECT_JUMP;
	case X86_INS_CALL:
	case X86_INS_LCALL:
		return direct ? BRANCH_CALL : BRANCH_INDIRECT_CALL;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
		return BRANCH_CONDITIONAL;
	case X86_INS_SYSCALL:
	case X86_INS_SYSENTER:
		return BRANCH_SYSCALL;
	default:
		if (in_group(decoded, CS_GRP_RET))
			return BRANCH_RETURN;
		return in_group(decoded, CS_GRP_JUMP) ? BRANCH_CONDITIONAL : BRANCH_UNKNOWN;
	}
}

static struct effect x86_effect(struct cursor code, const cs_insn *decoded)
{
	const cs_x86 *details = decoded ? &decoded->detail->x86 : NULL;
	bool vector;
	struct effect effect = { .size = regular_size(code, &vector) };

	/* Ignore Capstone for vector instructions: it gets a few lengths wrong. None branches. */
	if (!decoded || vector)
		return effect;

	effect.size = decoded->size;
	effect.direct = details->op_count == 1 && details->operands[0].type == X86_OP_IMM;
	effect.type = type_of(decoded, effect.direct);
	effect.direct &= effect.type != BRANCH_UNKNOWN && effect.type != BRANCH_RETURN;
	effect.stops = decoded->id == X86_INS_UD2 || decoded->id == X86_INS_HLT;
	effect.does_nothing = decoded->id == X86_INS_NOP || decoded->id == X86_INS_INT3;
	if (effect.direct)
		effect.distance = (int64_t)(details->operands[0].imm - decoded->address);
	return effect;
}

static void configure(csh handle, bool att_syntax)
{
	libcapstone.option(handle, CS_OPT_DETAIL, CS_OPT_ON);
	libcapstone.option(handle, CS_OPT_SYNTAX,
			   att_syntax ? CS_OPT_SYNTAX_ATT : CS_OPT_SYNTAX_INTEL);
}

const struct machine x86_machine = { EM_X86_64, CS_ARCH_X86, CS_MODE_64, 1, x86_effect, configure };
