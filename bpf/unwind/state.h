/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A walk in progress: the registers of its current frame, and what this CPU has looked up. */
#pragma once

#include "code.h"
#include "counters.h"

#define REGISTER_SLOTS 32
#define BIT(number) (1U << ((number) % REGISTER_SLOTS))

/* Stacks go back and forth between a few files. */
#define REMEMBERED_MAPPINGS 8

/* The outer frames of one sample are mostly those of the last. */
#define REMEMBERED_RULE_BITS 8

/* A read of user memory costs as much as copying some hundred bytes more. */
#define WINDOW_SIZE 512

/* A step gives one of these, or the counter for the reason why the stack stops. */
enum {
	STEP_ON = COUNTER_COUNT,
	STEP_WHOLE,
};

struct remembered_rule {
	__u64 key; /* the table and the offset; a table's number is never used again */
	struct unwind_rule rule;
};

struct unwinding {
	__u32 known;    /* a bit for each register */
	__u32 deferred; /* these hold the address of their value: few are ever needed */
	__u32 exact;    /* the frame was interrupted, so rip is no return address */
	__u32 chained;  /* rbp was reached through a frame pointer */
	__u32 outcome;
	__u32 segment;
	__u32 mappings_found;
	__u64 mappings_version;
	__u64 mappings_since;
	__u64 began;
	__u64 time_limit;
	__u64 time_sum; /* of this CPU's walks, decaying as the kernel's sum does */
	__u64 window_start;
	__u64 window_size;
	struct unwind_rule rule;
	__u64 registers[REGISTER_SLOTS];
	struct code mappings[REMEMBERED_MAPPINGS];
	__u64 window[WINDOW_SIZE / sizeof(__u64)];
	struct remembered_rule rules[1 << REMEMBERED_RULE_BITS];
};

/* A call can be a function's last instruction, so its return address may lie in the next. */
static __always_inline __u64 own_address(const struct unwinding *state)
{
	return state->registers[UNWIND_RIP] - !state->exact;
}

/* Replaces the registers by those of the caller. The frame's own code is in `code`. */
int unwind_step(struct unwinding *state, const struct code *code);

/* The same for 32-bit code, by its frame pointer alone. */
int unwind_step_32(struct unwinding *state);
