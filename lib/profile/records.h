/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The kinds of record that a process's counts consist of. Code that frees, merges, scales, hides or
 * stores records knows them only through the table `record_layouts`, so a new kind needs a struct
 * and a constant here, and a row in records.c.
 *
 * A record is a key of an even number of uint32_t fields, followed by uint64_t values. The first
 * field is a place or a chain. The order of the kinds, and of each one's fields, is the order in
 * which they are stored.
 */
#pragma once

#include "lib/base/dict.h"
#include "registers.h"
#include "traits.h"

enum profile_records {
	PROFILE_STACKS,
	PROFILE_STEPS,
	PROFILE_REGISTERS,
	PROFILE_FUNCTION_TOTALS,
	PROFILE_TRACE_STOPS,
	PROFILE_RECORD_KINDS,
};

/* Whole traces are no such records, as none is added to another. Sets of kinds have a bit for them.
 */
#define PROFILE_WHOLE_TRACES PROFILE_RECORD_KINDS

enum stack_flag {
	STACK_CUT = 1 << 0,       /* the real stack had further outer frames */
	STACK_SHORTENED = 1 << 1, /* the reader did not ask for the outer frames */
	STACK_WEIGHED = 1 << 2,   /* a look-ahead stack, which has a weight in place of cycles */
};

/* The samples that were taken with one call stack. */
struct stack {
	struct stack_key {
		uint32_t frames; /* a row of the process's chains */
		uint32_t flags;
	} key;
	uint64_t samples;
	uint64_t branches;
	uint64_t mispredicted;
	uint64_t predicted;
	uint64_t cost; /* cycles or a weight: read it with stack_cycles or stack_weight */
};

static inline uint64_t stack_cycles(const struct stack *stack)
{
	return stack->key.flags & STACK_WEIGHED ? 0 : stack->cost;
}

/* Gives the weight of the branches in the stack's traces, on the scale of step_weight. */
static inline uint64_t stack_weight(const struct stack *stack)
{
	return stack->key.flags & STACK_WEIGHED ? stack->cost : 0;
}

/* A taken branch and, if it is known, the range of straight code from its target to the next. */
struct step {
	struct step_key {
		uint32_t from;
		uint32_t to;
		uint32_t next_from;
		uint32_t callers;       /* a chain: the callers at the branch */
		uint32_t range_callers; /* a chain: the callers during the range */
		uint32_t traits;
	} key;
	uint64_t count;
	uint64_t cost; /* cycles or a weight: read it with step_cycles or step_weight */
	uint64_t range_cycles;
};

static inline uint64_t step_cycles(const struct step *step)
{
	return step->key.traits & TRAIT_WEIGHED ? 0 : step->cost;
}

/* Gives a number in proportion to how often the step really ran, or 0 if it was only counted. */
static inline uint64_t step_weight(const struct step *step)
{
	return step->key.traits & TRAIT_WEIGHED ? step->cost : 0;
}

/* The straight code that look-ahead traces ran last, before they ended short of their depth. */
struct trace_stop {
	struct trace_stop_key {
		uint32_t start;
		uint32_t at;      /* the instruction that the traces reached, and could not pass */
		uint32_t end;     /* enum trace_end */
		uint32_t at_once; /* 1 if `start` is where they were sampled, and no branch's target
				   */
	} key;
	uint64_t count;
	uint64_t weight;
};

/* The values that one of the PMU's registers had in the samples of one instruction. */
struct register_values {
	struct register_key {
		uint32_t place;
		uint32_t number;
	} key;
	struct register_summary summary;
};

/* The samples of shortened stacks that were in the function around `place`, or in its callees. */
struct function_total {
	struct function_total_key {
		uint32_t place;
		uint32_t unused;
	} key;
	uint64_t samples;
};

#define MAX_KEY_FIELDS 6
#define MAX_RECORD_FIELDS 9 /* the key's fields and the values together */

/* What a field of a key refers to. A reference changes when its record moves to another process. */
enum key_target {
	TARGET_NOTHING, /* the field is a plain number */
	TARGET_PLACE,
	TARGET_CHAIN,
	TARGET_COUNT,
};

struct record_layout {
	uint16_t key_count;
	uint16_t value_count;
	struct key_field {
		enum key_target target;
		bool required; /* the reference is never NO_ROW */
	} key[MAX_KEY_FIELDS];

	/* Adds values that are not all counts. If this is NULL, each is scaled and summed. */
	void (*combine)(void *sums, const void *values, uint64_t weight);

	/* Checks the plain numbers of a key that was read from a file. NULL accepts them all. */
	bool (*is_valid)(const void *key);

	/* Set if the values may hold kernel addresses, which hides them from ordinary users. */
	bool privileged;
};

extern const struct record_layout record_layouts[PROFILE_RECORD_KINDS];

static inline const uint64_t *record_values(const struct dict *records, const void *record)
{
	return (const void *)((const char *)record + records->key_size);
}

struct process;

/* Adds up to DICT_BATCH records, each standing for `weight` such, to those with the same keys. */
void process_add_records(struct process *process, enum profile_records kind, const void *batch,
			 size_t count, uint64_t weight);

/* These add one whole record, with a weight of 1. */
void process_add_stack(struct process *process, const struct stack *stack);
void process_add_step(struct process *process, const struct step *step);
void process_add_register(struct process *process, const struct register_values *values);
