/* SPDX-License-Identifier: BSD-2-Clause */
/* Stacks as lists of functions: which of them are frequent, and what the others add up to. */
#pragma once

#include "lib/profile/profile.h"

struct stack_function {
	uint64_t key;   /* a hash that is the same in every process and profile */
	uint32_t place; /* some place in the function */
	uint64_t total; /* the samples in the function or its callees */
	const struct stack *last_stack;
};

/* The functions in one process's stacks. All code of a binary that has no name counts as one. */
struct stack_functions {
	const struct process *process;
	struct dict functions;
	struct function_link *links; /* one for each of the process's chains */
};

/* With `hide_kernel`, all code of a context other than the user's counts as one function. */
struct stack_functions stack_functions_of(const struct profile *profile,
					  const struct process *process, bool hide_kernel);
void stack_functions_clear(struct stack_functions *functions);
#define AUTO_STACK_FUNCTIONS __attribute__((cleanup(stack_functions_clear)))

/* Adds a stack's samples to the total of each function in it, once even if it is recursive. */
void stack_functions_add_total(struct stack_functions *functions, const struct stack *stack);

/*
 * Finds the frequent stacks in fixed memory. Stacks are counted in buckets, by the hash of their
 * functions, and those of the fullest buckets are frequent. So a stack is frequent either wherever
 * it occurs or nowhere, and its count stays exact. A few rare ones share such a bucket.
 */
struct frequent_stacks;

struct frequent_stacks *frequent_stacks_new(void);
void frequent_stacks_free(struct frequent_stacks *frequent);
DEFINE_CLEANUP(struct frequent_stacks *, frequent_stacks_free);

/* Count the stacks of all processes, then choose, and only then ask. */
void frequent_stacks_count(struct frequent_stacks *frequent,
			   const struct stack_functions *functions, uint64_t weight);
void frequent_stacks_choose(struct frequent_stacks *frequent);
bool frequent_stacks_have(const struct frequent_stacks *frequent,
			  const struct stack_functions *functions, const struct stack *stack);

/* A list of this many of the hottest stacks is the same with or without the rare ones. */
#define MAX_FREQUENT_STACKS 100
