/* SPDX-License-Identifier: BSD-2-Clause */
/* A machine instruction: its text, and what it does to control flow. */
#pragma once

#include "lib/base/base.h"
#include "lib/profile/process.h"

#define MAX_INSTRUCTION_SIZE 15

struct instruction {
	uint64_t offset;       /* the offset in its binary; the first member, for address_order */
	uint64_t target;       /* a direct branch's target, as an offset */
	char *text;            /* or NULL; a direct branch's text omits the target */
	enum branch_type type; /* BRANCH_UNKNOWN if it is no branch */
	uint8_t size;          /* 0 if the code was not seen */
	bool has_target;
	bool stops;        /* control never falls through to the next instruction */
	bool does_nothing; /* a no-op; known only on x86-64 */
	bool undecoded;    /* `text` shows only its bytes */
};

/* Instructions in order of offset. A zeroed struct is an empty list. */
struct instructions {
	struct instruction *items;
	size_t count;
};

void instructions_clear(struct instructions *instructions);

/* The index of the first instruction at or after this offset. */
static inline size_t instructions_from(const struct instructions *instructions, uint64_t offset)
{
	return FIRST_FROM(instructions->items, instructions->count, offset);
}

/* The index of the instruction that begins at this offset, or NO_ROW. */
static inline uint32_t instructions_find(const struct instructions *instructions, uint64_t offset)
{
	size_t index = instructions_from(instructions, offset);

	return index < instructions->count && instructions->items[index].offset == offset ? index
											  : NO_ROW;
}

static inline bool is_call(enum branch_type type)
{
	return type == BRANCH_CALL || type == BRANCH_INDIRECT_CALL ||
	       type == BRANCH_CONDITIONAL_CALL;
}

static inline bool is_jump(enum branch_type type)
{
	return type == BRANCH_CONDITIONAL || type == BRANCH_JUMP || type == BRANCH_INDIRECT_JUMP;
}

static inline bool is_return(enum branch_type type)
{
	return type == BRANCH_RETURN || type == BRANCH_CONDITIONAL_RETURN;
}

static inline bool is_conditional(enum branch_type type)
{
	return type == BRANCH_CONDITIONAL || type == BRANCH_CONDITIONAL_CALL ||
	       type == BRANCH_CONDITIONAL_RETURN;
}

/* Whether the instruction is the last of its basic block. A call is not. */
static inline bool ends_block(const struct instruction *instruction)
{
	return instruction->stops || is_jump(instruction->type) || is_return(instruction->type);
}
