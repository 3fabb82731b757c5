/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A walk in progress: the registers of its current frame, and what this CPU has looked up. */
#pragma once

#include <linux/bpf_perf_event.h>

#include "bpf/common/user_memory.h"
#include "bpf/unwind/code.h"
#include "counters.h"
#include "live.h"

extern const volatile struct source_settings source;

#define REGISTER_SLOTS 32

/* A walk remembers this many mappings, since stacks go back and forth between a few files. */
#define REMEMBERED_MAPPINGS 8

/* Rules are cached for each CPU, since one sample's outer frames are mostly those of the last. */
#define REMEMBERED_RULE_BITS 8

/* The stack is read in pieces of this size: a read costs as much as copying some hundred bytes. */
#define STACK_COPY_SIZE 512

/* A step up the stack returns one of these, or the enum counter that says why the stack stops. */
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
	__u32 deferred; /* a bit for each register that holds its value's address instead */
	__u32 exact;    /* the frame was interrupted, so rip is no return address */
	__u32 chained;  /* rbp was reached through a frame pointer */
	__u32 inferred; /* the rule was inferred from the code, and is in no table */
	__u32 outcome;
	__u32 last_read; /* an enum user_access */
	__u32 mode;      /* MODE_USER_64, MODE_USER_32, or one that cannot be unwound */
	__u32 mappings_found;
	__u64 mappings_version;
	__u64 mappings_since;
	__u64 began;
	__u64 copy_start;
	__u64 copy_size;
	struct unwind_rule rule;
	__u64 registers[REGISTER_SLOTS];
	__u64 interrupted[REGISTER_SLOTS]; /* the kernel's, for a sample in its entry code */
	struct code mappings[REMEMBERED_MAPPINGS];
	__u64 stack_copy[STACK_COPY_SIZE / sizeof(__u64)];
	struct remembered_rule rules[1 << REMEMBERED_RULE_BITS];
};

/* Returns an address in the frame's function. A return address may lie just past its end. */
INLINE __u64 own_address(const struct unwinding *state)
{
	return state->registers[UNWIND_PC] - !state->exact;
}

/* An architecture's folder, such as x86/, defines the functions below. */

/* Takes the user registers and the mode of the interrupted thread, or returns false. */
int unwind_begin(struct bpf_perf_event_data *context, struct unwinding *state);

/* Takes the user registers and the mode that the kernel saved when the thread entered it. */
int unwind_begin_at_probe(struct unwinding *state);

/*
 * Returns a number that differs between address spaces, and after any change to the current one. It
 * is 0 if the kernel cannot tell.
 */
__u64 unwind_mappings_version(void);

/*
 * Finds the rule of the frame, whose code is in `code`. It returns as a step does, and may
 * find that rip is no return address.
 */
int unwind_choose_rule(struct unwinding *state, const struct code *code);

/* Replaces the registers by those that a rule of the kind UNWIND_GOROUTINE applies to. */
int unwind_find_goroutine(struct unwinding *state);

/* Replaces the registers by those of the caller, as the rule says. */
int unwind_step(struct unwinding *state);

/* Replaces the registers of 32-bit code by those of its caller, by the frame pointer alone. */
int unwind_step_32(struct unwinding *state);
