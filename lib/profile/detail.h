/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How much of a profile a reader needs. A long history keeps meeting new stacks and new processes,
 * so a reader that asks for less is answered in memory that does not grow with the history.
 */
#pragma once

#include "lib/options/options.h"
#include "lib/profile/records.h"

/* Each level has less than the one before. All but the last keep every sample's own address. */
enum stack_detail {
	STACKS_WHOLE,
	STACKS_FREQUENT,  /* the most frequent stacks, and the totals of the others' functions */
	STACKS_FUNCTIONS, /* for each function, the samples in it or in what it called */
	STACKS_INNERMOST,
	STACKS_NONE,
};

enum step_detail {
	STEPS_WHOLE,
	STEPS_ONE_CALLER,
	STEPS_FLAT,
	STEPS_NONE, /* this also leaves out the values of registers, and where traces stopped */
};

/* How much of a profile to read. A zeroed struct asks for everything. */
struct detail {
	int stacks;           /* enum stack_detail */
	int steps;            /* enum step_detail */
	bool by_program;      /* if processes or threads are many, the small may be summed */
	bool without_threads; /* the threads of a process are summed, and lose their names */
	bool traces;          /* whole traces are wanted, though other things are not */
};

#define COUNTERS_ONLY ((struct detail){ .stacks = STACKS_NONE, .steps = STEPS_NONE })

static inline bool detail_is_whole(const struct detail *detail)
{
	return detail->stacks == STACKS_WHOLE && detail->steps == STEPS_WHOLE &&
	       !detail->by_program && !detail->without_threads;
}

extern const char *const stack_detail_names[], *const step_detail_names[];
extern const struct option_spec detail_options[];

/* Gives the kinds of record that are needed, as bits: see enum profile_records. */
unsigned int detail_record_kinds(const struct detail *detail);
