/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decodes the branches of arm64 and POWER from their bits. They have few forms, and Capstone 4
 * lacks some, such as those with pointer authentication.
 */
#include "lib/code/machines.h"

#define WORD 4

static uint32_t bits(uint32_t word, int lowest, int count)
{
	return word >> lowest & ((1U << count) - 1);
}

/* The effect of a direct branch whose signed distance, in words, is in these bits. */
static struct effect direct(enum branch_type type, uint32_t word, int lowest, int count)
{
	int64_t sign = 1L << (count - 1), words = (bits(word, lowest, count) ^ sign) - sign;

	return (struct effect){ WORD, type, .direct = true, .distance = words * WORD };
}

static enum branch_type arm64_register_branch(uint32_t word)
{
	static const enum branch_type by_operation[8] = {
		BRANCH_INDIRECT_JUMP, BRANCH_INDIRECT_CALL,
		BRANCH_RETURN, [4] = BRANCH_EXCEPTION_RETURN
	};

	return by_operation[bits(word, 21, 3)];
}

static struct effect arm64_effect(struct cursor code, const cs_insn *decoded)
{
	uint32_t word = take_u32(&code);

	(void)decoded;
	if (code.overrun)
		return (struct effect){ 0 };
	if (bits(word, 26, 5) == 0x05) /* b, bl */
		return direct(word >> 31 ? BRANCH_CALL : BRANCH_JUMP, word, 0, 26);
	if (bits(word, 24, 8) == 0x54) /* b.cond; the conditions AL and NV always hold */
		return direct(bits(word, 1, 3) == 7 ? BRANCH_JUMP : BRANCH_CONDITIONAL, word, 5,
			      19);
	if (bits(word, 25, 6) == 0x1a) /* cbz, cbnz */
		return direct(BRANCH_CONDITIONAL, word, 5, 19);
	if (bits(word, 25, 6) == 0x1b) /* tbz, tbnz */
		return direct(BRANCH_CONDITIONAL, word, 5, 14);
	if (bits(word, 25, 7) == 0x6b)
		return (struct effect){ WORD, arm64_register_branch(word) };
	if ((word & 0xffe0001f) == 0xd4000001) /* svc */
		return (struct effect){ WORD, BRANCH_SYSCALL };
	return (struct effect){ WORD, .stops = (word & 0xffe0001f) == 0xd4200000 /* brk */ };
}

enum power_opcode {
	POWER_PREFIX = 1,
	POWER_BC = 16,
	POWER_SC = 17,
	POWER_B = 18,
	POWER_EXTENDED = 19,
};

enum power_extended_opcode {
	POWER_BCLR = 16,
	POWER_BCCTR = 528,
	POWER_BCTAR = 560,
};

static enum branch_type power_register_branch(uint32_t word, bool always, bool links)
{
	uint32_t opcode = bits(word, 1, 10);

	if (opcode != POWER_BCLR && opcode != POWER_BCCTR && opcode != POWER_BCTAR)
		return BRANCH_UNKNOWN;
	if (links)
		return always ? BRANCH_INDIRECT_CALL : BRANCH_CONDITIONAL_CALL;
	if (opcode == POWER_BCLR)
		return always ? BRANCH_RETURN : BRANCH_CONDITIONAL_RETURN;
	return always ? BRANCH_INDIRECT_JUMP : BRANCH_CONDITIONAL;
}

static struct effect power_effect(struct cursor code, const cs_insn *decoded)
{
	uint32_t word = take_u32(&code);
	bool always = (bits(word, 21, 5) & 0x14) == 0x14, links = word & 1, absolute = word & 2;
	struct effect effect = { code.overrun ? 0 : WORD };

	(void)decoded;
	switch (word >> 26) {
	case POWER_PREFIX:
		effect.size += code.left >= WORD ? WORD : 0;
		break;
	case POWER_B:
		effect = direct(links ? BRANCH_CALL : BRANCH_JUMP, word, 2, 24);
		break;
	case POWER_BC:
		effect = direct(always ? BRANCH_JUMP : BRANCH_CONDITIONAL, word, 2, 14);
		if (links)
			effect.type = always ? BRANCH_CALL : BRANCH_CONDITIONAL_CALL;
		break;
	case POWER_SC:
		effect.type = BRANCH_SYSCALL;
		break;
	case POWER_EXTENDED:
		effect.type = power_register_branch(word, always, links);
		break;
	}
	effect.direct &= !absolute;
	return effect;
}

const struct machine arm64_machine = { EM_AARCH64, CS_ARCH_ARM64, CS_MODE_ARM, WORD, arm64_effect };
const struct machine power_machine = { EM_PPC64, CS_ARCH_PPC, CS_MODE_64, WORD, power_effect };
